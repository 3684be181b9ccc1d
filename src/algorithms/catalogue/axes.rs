//! The values that parameters take in the grid. They are spaced geometrically, and are sparser for entries with several
//! parameters, so that the grid of a collective stays below 160 choices.

use crate::algorithms::{Axis, Parameter, Stage};

const KIB: u32 = 1024;

pub const fn build_axis(parameter: Parameter, values: &'static [u32]) -> Axis {
    Axis { parameter, values }
}

/// A parameter that users can set but that the grid does not vary, because another entry covers those schedules.
pub const fn build_off_grid_axis(parameter: Parameter) -> Axis {
    build_axis(parameter, &[])
}

pub const SEGMENT: Axis = build_axis(
    Parameter::Segment,
    &[KIB, 2 * KIB, 4 * KIB, 8 * KIB, 16 * KIB, 32 * KIB, 64 * KIB, 128 * KIB, 256 * KIB, 512 * KIB, 1024 * KIB],
);
/// The segment sizes of entries that also have other parameters.
pub const COARSE_SEGMENT: Axis = build_axis(Parameter::Segment, &[4 * KIB, 8 * KIB, 32 * KIB, 128 * KIB]);
pub const OPTIONAL_SEGMENT: Axis = build_axis(Parameter::Segment, &[0, 8 * KIB]);
pub const WINDOW: Axis = build_axis(Parameter::Window, &[2, 8, 32]);
pub const WIDE_WINDOW: Axis = build_axis(Parameter::Window, &[8, 32]);
pub const FANOUT: Axis = build_axis(Parameter::Fanout, &[1, 2]);
pub const RADIX: Axis = build_axis(Parameter::Radix, &[2, 3, 4, 6, 8, 16, 32]);
/// `RADIX` with a last value that needs only one round on up to 128 ranks.
pub const WIDE_RADIX: Axis = build_axis(Parameter::Radix, &[2, 3, 4, 6, 8, 16, 32, 128]);
pub const SCATTER_RADIX: Axis = build_axis(Parameter::Radix, &[4, 8, 16, 128]);
/// Under SMPI's default bandwidth factors, messages of 8 KiB get the highest bandwidth.
pub const SPLIT: Axis = build_axis(Parameter::Split, &[0, 8 * KIB]);

/// Converts stages to their parameter values.
const fn encode_stages<const N: usize>(stages: [Stage; N]) -> [u32; N] {
    let (mut values, mut index) = ([0; N], 0);
    while index < N {
        values[index] = stages[index] as u32;
        index += 1;
    }
    values
}

pub const INTRA: Axis = build_axis(Parameter::Intra, &encode_stages([Stage::Direct, Stage::Tree]));
pub const INTER: Axis = build_axis(Parameter::Inter, &encode_stages([Stage::Direct, Stage::Tree]));
pub const INTER_OR_RING: Axis = build_axis(Parameter::Inter, &encode_stages([Stage::Direct, Stage::Tree, Stage::Ring]));
pub const ANY_INTRA: Axis = build_axis(Parameter::Intra, &encode_stages([Stage::Direct, Stage::Tree, Stage::Shares]));
pub const ANY_INTER: Axis = build_axis(Parameter::Inter, &encode_stages(Stage::ALL));
pub const STAGE_RADIX: Axis = build_axis(Parameter::Radix, &[8]);
pub const LANE_RADIX: Axis = build_axis(Parameter::Radix, &[2, 8]);
