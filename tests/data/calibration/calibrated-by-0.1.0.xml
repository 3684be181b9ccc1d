<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- Calibrated by coll-tune -->
<!-- A flat cluster. -->
<platform version="4.1">
  <config>
    <prop id="smpi/async-small-thresh" value="8192"/>
    <prop id="smpi/send-is-detached-thresh" value="8192"/>
    <prop id="smpi/lat-factor" value="0:1;8207:3.805"/>
    <prop id="smpi/bw-factor" value="0:0.4285;8207:1"/>
    <prop id="smpi/os" value="0:1.500e-7:9.357e-11;8191:1.500e-7:0"/>
    <prop id="smpi/ois" value="0:1.500e-7:9.357e-11;8191:1.500e-7:0"/>
    <prop id="smpi/or" value="0:1.500e-7:9.357e-11;8191:0:0"/>
  </config>
  <cluster id="c" prefix="n" suffix="" radical="0-31" speed="1Gf" bw="11.84GBps" lat="0.8497us" loopback_bw="10GBps" loopback_lat="0.2us"/>
</platform>
