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
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

COPY . /opt/mfn/src
RUN set -f && pip install --no-cache-dir /opt/mfn/src ${GPU_PACKAGES}
RUN source /opt/ros/$ROS_DISTRO/setup.bash && cd /opt/mfn/src/ros_ws && colcon build \
    && chmod -R a+rX /opt/mfn/src && install -d -m 1777 /cache

# Fast DDS's shared memory does not cross between users, so as root the node would not hear an
# ordinary user's camera driver. `docker run --user` may name any user, even one with no home.
USER 1000:1000
ENV HOME=/tmp XDG_CACHE_HOME=/cache
VOLUME /cache
ENTRYPOINT ["/bin/bash", "-c", "source /opt/mfn/src/ros_ws/install/setup.bash && exec \"$@\"", "--"]
CMD ["mfn", "doctor"]
