import re
from dataclasses import fields

from bags import image, write_bag
from mfn_pipeline.settings import CameraSettings, LiveSettings, Settings, allowed
from mfn_training.recipe import RECIPES, Recipe
from support import PERSON, ROOT, assert_cleaned, mfn


def test_the_reference_page_lists_exactly_the_settings():
    rows = [
        f"| `{item.name}` | {item.default} | {allowed(item)} | {item.metadata['text']} |"
        for kind in (Settings, CameraSettings, LiveSettings)
        for item in fields(kind)
    ]
    assert re.findall(r"^\| `.*", (ROOT / "docs/settings.md").read_text(), re.MULTILINE) == rows


def test_the_training_page_lists_exactly_the_recipes():
    page, paper = (ROOT / "docs/training.md").read_text(), RECIPES["paper"]
    for item in fields(Recipe):
        values = f"{item.default} | {getattr(paper, item.name)} | {item.metadata['text']}"
        assert f"| `{item.name}` | {values} |" in page


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
            target = page.parent / (name or page.name)
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [heading.replace(" ", "-") for heading in headings], page.name


def test_the_readmes_commands_run(clip, tmp_path):
    """`make demo`, pip and colcon are in test_install.py; `make test` is this run."""
    for bag in ("drive", "recordings/monday"):
        (tmp_path / bag).parent.mkdir(exist_ok=True)
        write_bag(tmp_path / bag, [("/front/image_raw", image(frame)) for frame in clip[:2]])
    commands = re.findall(r"^mfn (.*?)(?: +#.*)?$", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert [command.split()[0] for command in commands] == ["clean", "audit", "batch"]
    for command in commands:
        result = mfn(*command.split(), cwd=tmp_path)
        assert result.returncode == 0, result.stdout + result.stderr
    assert (tmp_path / "mfn_audit/report.html").exists() and (tmp_path / "cleaned/monday").exists()


def test_the_python_example_runs(clip):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    names = {"frames": [clip[1], clip[0]]}
    exec(code, names)
    assert_cleaned(clip[0], names["image"])
    assert not names["mask"][PERSON].any()
