<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- Summit (OLCF): three cabinets of 18 nodes with 42 usable cores, on a non-blocking InfiniBand EDR fat tree. The two
     ports of a node carry 23 GB/s together. -->
<platform version="4.1">
  <zone id="world" routing="Full">
    <cluster id="summit" prefix="n" suffix="" radical="0-53" speed="1Gf" core="42"
             bw="23GBps" lat="600ns" topology="FAT_TREE" topo_parameters="2;18,3;1,18;1,1"/>
  </zone>
</platform>
