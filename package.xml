<?xml version="1.0"?>
<package format="3">
  <name>mfn_node</name>
  <version>0.4.0</version>
  <description>
    Removes people and vehicles from vehicle-camera images and fills in the street behind them.
    The code and all shipped weights are Apache-2.0, and allow commercial use.
  </description>
  <maintainer email="maintainers@mfn-node.invalid">The mfn_node maintainers</maintainer>
  <license file="LICENSE">Apache-2.0</license>

  <!-- The Python libraries have no rosdep keys; see docs/install.md. -->
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
