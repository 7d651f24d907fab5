import re
from dataclasses import fields

from mfn_pipeline.settings import CameraSettings, LiveSettings, Settings, allowed
from support import ROOT


def test_the_reference_page_lists_exactly_the_settings():
    rows = [
        f"| `{item.name}` | {item.default} | {allowed(item)} | {item.metadata['text']} |"
        for kind in (Settings, CameraSettings, LiveSettings)
        for item in fields(kind)
    ]
    assert re.findall(r"^\| `.*", (ROOT / "docs/settings.md").read_text(), re.MULTILINE) == rows


def test_every_link_leads_to_a_file():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
