//! `topology="TORUS"`: a torus with dimension-order routing. The first dimension varies fastest in the host index.

use std::fmt;

use itertools::Itertools;

use super::{Cables, Limiters, LinkBuilder, MemberIndex, Route, Topology, count_hosts, limits, parse_counts};

pub struct Torus {
    host_count: u32,
    dimensions: Vec<Dimension>,
    limiters: Limiters,
}

struct Dimension {
    size: u32,
    /// The difference between the host indices of neighbours along this dimension.
    stride: u32,
    /// Indexed by host. The up direction of a host's cable leads to its successor.
    cables: Cables,
}

impl Torus {
    /// Builds a torus from `topo_parameters`: the size of each dimension, as in `4,4,32`.
    pub fn new(parameters: &str, builder: &mut LinkBuilder) -> Result<Self, String> {
        let sizes = parse_counts(parameters)?;
        let host_count = count_hosts(&sizes)?;
        let per_host = builder.count_per_host(host_count);
        let mut dimensions = Vec::new();
        for (index, &size) in sizes.iter().enumerate() {
            if size > limits::MAX_TORUS_DIMENSION_SIZE {
                let limit = limits::MAX_TORUS_DIMENSION_SIZE;
                return Err(format!("a torus dimension of {size} hosts is larger than the limit of {limit}"));
            }
            let cables = builder.add_cables(&format!("dimension{}", index + 1), per_host, 1)?;
            dimensions.push(Dimension { size, stride: sizes[..index].iter().product(), cables });
        }
        Ok(Self { host_count, dimensions, limiters: builder.add_limiters("limiter", per_host)? })
    }
}

impl Topology for Torus {
    fn host_count(&self) -> u32 {
        self.host_count
    }

    fn append_route(&self, source: MemberIndex, destination: MemberIndex, route: &mut Route) {
        let mut host = source;
        // The host indices without the coordinates of the dimensions that are already traversed.
        let (mut source_quotient, mut destination_quotient) = (source, destination);
        for &Dimension { size, stride, cables } in &self.dimensions {
            let (mut coordinate, target) = (source_quotient % size, destination_quotient % size);
            (source_quotient, destination_quotient) = (source_quotient / size, destination_quotient / size);
            let (half_size, ring_first_host) = (size / 2, host - coordinate * stride);
            // SimGrid's choice of direction, including its tie-break between two equally long ways.
            let is_forward = (coordinate < target && target <= coordinate + half_size)
                || (coordinate > half_size && target + size <= coordinate + half_size);
            while coordinate != target {
                coordinate = match is_forward {
                    true if coordinate + 1 == size => 0,
                    true => coordinate + 1,
                    false => coordinate.checked_sub(1).unwrap_or(size - 1),
                };
                let next_host = ring_first_host + coordinate * stride;
                self.limiters.append(host, route);
                route.push(if is_forward { cables.get_up_hop(host) } else { cables.get_down_hop(next_host) });
                host = next_host;
            }
        }
        self.limiters.append(destination, route);
    }

    fn find_common_level(&self, first: MemberIndex, second: MemberIndex) -> u32 {
        self.dimensions.iter().filter(|dimension| first / dimension.stride != second / dimension.stride).count() as u32
    }
}

impl fmt::Display for Torus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} torus", self.dimensions.iter().map(|dimension| dimension.size).format("x"))
    }
}
