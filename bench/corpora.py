"""Real texts from Debian 12's packages. Their near-duplicates are natural: none is planted.

Each language has LibreOffice's help, and Debian's installation guide in its editions for nine
architectures. The code is Go's own. Install the packages, or unpack them under $CORPORA_ROOT:

    apt-get download golang-1.19-src libreoffice-help-{en-us,de,ja,zh-cn} \\
        installation-guide-{amd64,arm64,armel,armhf,i386,mips64el,mipsel,ppc64el,s390x}
    for package in *.deb; do dpkg -x $package $CORPORA_ROOT; done
"""

import functools
import os
from html.parser import HTMLParser
from pathlib import Path

import pytest

SHARE = Path(os.environ.get("CORPORA_ROOT", "/"), "usr/share")
# The folders of the help and of the guide.
LANGUAGES = {
    "English": ("en-US", "en"),
    "German": ("de", "de"),
    "Japanese": ("ja", "ja"),
    "Chinese": ("zh-CN", "zh_CN"),
}


def files(pattern):
    found = sorted(path for path in SHARE.glob(pattern) if path.is_file())
    return found or pytest.skip(f"no {SHARE / pattern}: see bench/corpora.py")


def without_markup(path):
    parser, parts = HTMLParser(), []
    parser.handle_data = parts.append
    parser.feed(path.read_text("utf-8"))
    parser.close()
    return " ".join(" ".join(parts).split())


@functools.cache
def pages(language):
    office, guide = LANGUAGES[language]
    paths = files(f"doc/installation-guide-*/{guide}/*.html")
    paths += files(f"libreoffice/help/{office}/**/*.html")
    return [*map(without_markup, paths)]


def source_code():
    """The few large files would take most of the exact comparison's time."""
    paths = (path for path in files("go-1.19/src/**/*.go") if path.stat().st_size < 50_000)
    return [path.read_text("utf-8", "replace") for path in paths]
