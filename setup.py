"""Maps cli/ and datasets/ to names that cannot collide with other packages."""

from setuptools import find_packages, setup

RENAMED = {"hvgae_cli": "cli", "hvgae_datasets": "datasets"}

setup(
    packages=[*find_packages(include=["dgl_hvgae", "dgl_hvgae.*"]), *RENAMED],
    package_dir={"dgl_hvgae": "dgl_hvgae", **RENAMED},
    package_data={
        "dgl_hvgae": ["py.typed", "**/*.jinja", "web/*.css", "web/*.html", "web/*.js"],
        "hvgae_datasets": ["**/*.json", "**/*.csv", "**/*.yaml"],
    },
)
