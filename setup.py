"""The metadata is here and not in pyproject.toml, where Humble's setuptools would miss it."""

from glob import glob
from runpy import run_path

from setuptools import find_packages, setup

NAME = "mfn_node"
FOLDERS = {
    "mfn_pipeline": "mfn_pipeline",
    "mfn_model": "mfn_model",
    "mfn_training": "training/mfn_training",
    "mfn_export": "export/mfn_export",
    "mfn_node": "ros_ws/src/mfn_node",
}

setup(
    name=NAME,
    version=run_path("mfn_pipeline/__init__.py")["__version__"],
    description="Remove people and vehicles from vehicle-camera images, live or in rosbags",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=[
        *FOLDERS,
        *(f"{top}.{inner}" for top, folder in FOLDERS.items() for inner in find_packages(folder)),
    ],
    # colcon's --symlink-install refuses an entry that maps a name to itself.
    package_dir={name: folder for name, folder in FOLDERS.items() if name != folder},
    package_data={
        "mfn_model": ["weights/*"],
        "mfn_pipeline.samples": ["*.mp4", "*.png"],
        "mfn_pipeline.audit": ["*.html"],
        "mfn_node": ["*.xml"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.*")),
    ],
    install_requires=[
        "av>=17.1",
        "jinja2>=3",
        "lz4>=4",
        "mcap>=1.2",
        "natsort>=8",
        "numpy>=1.24",
        "opencv-python-headless>=4.8",
        "openvino>=2025.4",
        "packaging>=21",
        "pillow>=11.3",
        "pillow-heif>=1.1",
        "protobuf>=4.22",
        "rich>=13",
        # Its storage internals are used, so each minor release needs a look.
        "rosbags>=0.11.9,<0.12",
        "ruamel.yaml>=0.18",
        "threadpoolctl>=3.2",
        "typer>=0.19",
        "zstandard>=0.22",
    ],
    extras_require={
        "train": [
            "torch>=2.9",
            "timm>=1.0.22",
            "safetensors",
            "onnx>=1.17",
            "onnxscript>=0.6",
            "onnx-ir",
            "scikit-learn",
            "tensorboard",
            "torchmetrics",
            "transformers>=4.56",
        ],
        "ultralytics": ["ultralytics>=8.4.190", "onnxruntime"],
        "ray": ["ray>=2.40"],
        "tensorrt": ["cuda-bindings>=12.8"],
    },
    entry_points={
        "console_scripts": [
            "mfn = mfn_pipeline.cli.main:main",
            "mfn_node = mfn_node.__main__:main",
        ]
    },
    zip_safe=False,
)
