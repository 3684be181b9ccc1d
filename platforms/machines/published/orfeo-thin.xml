<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- ORFEO THIN (Area Science Park): two nodes of two 12-core processors, on the switch of the EPYC nodes. -->
<platform version="4.1">
  <zone id="world" routing="Full">
    <cluster id="orfeo-thin" prefix="n" suffix="" radical="0-1" speed="40Gf" core="24"
             bw="12.5GBps" lat="600ns"/>
  </zone>
</platform>
