import re
import runpy
import typing
from pathlib import Path

import msgspec
import pytest

from sslax.training.config import Config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_api_reference_is_current():
    page = runpy.run_path(ROOT / "docs/make_api.py")["page"]()
    assert (ROOT / "docs/api.md").read_text("utf-8") == page, "run python docs/make_api.py"


def keys(kind):
    for member in typing.get_args(kind) or [kind]:
        if isinstance(member, type) and issubclass(member, msgspec.Struct):
            for field in msgspec.structs.fields(member):
                yield from list(keys(field.type)) or [field.name]


def test_the_config_reference_has_every_key():
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs/config.md").read_text("utf-8")))
    assert set(keys(Config)) - named == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, section in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.is_file(), file
        if section:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert section in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
