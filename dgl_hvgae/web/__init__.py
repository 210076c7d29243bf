"""The styles and scripts of the report and of the lookup page. The scripts are ES modules, and need no build."""

from importlib.resources import files


def asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def asset_names() -> list[str]:
    return sorted(entry.name for entry in files(__name__).iterdir())
