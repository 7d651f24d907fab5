# ROS 2 with the node and `mfn`. This file has never been built; see docs/deploy.md.
ARG BASE=ros:jazzy-ros-base
FROM ${BASE}
# Empty for the CPU alone.
ARG GPU_PACKAGES="tensorrt-cu12 cuda-bindings==12.*"
SHELL ["/bin/bash", "-c"]

RUN apt-get update && apt-get install -y --no-install-recommends python3-venv \
    && rm -rf /var/lib/apt/lists/*
RUN python3 -m venv --system-site-packages /opt/mfn/venv
ENV PATH=/opt/mfn/venv/bin:$PATH \
    XDG_CACHE_HOME=/cache \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

COPY . /opt/mfn/src
RUN set -f && pip install --no-cache-dir /opt/mfn/src ${GPU_PACKAGES}
RUN source /opt/ros/$ROS_DISTRO/setup.bash && cd /opt/mfn/src/ros_ws && colcon build

VOLUME /cache
ENTRYPOINT ["/bin/bash", "-c", "source /opt/mfn/src/ros_ws/install/setup.bash && exec \"$@\"", "--"]
CMD ["mfn", "doctor"]
