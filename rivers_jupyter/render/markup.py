"""Small pieces of HTML that every view is made of."""

import functools
import html
import re
from importlib import resources

from rivers_jupyter.render.words import GLYPHS

# XML refuses these outright, and a lone surrogate cannot be sent to the browser at all.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def escape(text: object) -> str:
    return html.escape(_UNPRINTABLE.sub("\ufffd", str(text)))


@functools.cache
def stylesheet(*names: str) -> str:
    css = "".join(
        resources.files(__package__).joinpath(f"{name}.css").read_text("utf-8") for name in names
    )
    return re.sub(r"\s+", " ", css)


def page(body: str) -> str:
    # The classes keep MathJax from typesetting whatever lies between two dollar signs.
    classes = "rv tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><style>{stylesheet("states", "view")}</style>{body}</div>'


def glyph(state: str) -> str:
    return (
        f'<span class="rv-glyph rv-{state}" role="img" aria-label="{state}">{GLYPHS[state]}</span> '
    )


def preformatted(text: str, style: str = "") -> str:
    return f'<pre class="rv-text {style}">{escape(text)}</pre>'


def prose(text: object) -> str:
    """Text in which `backticks` mark names."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def faint(text: str) -> str:
    return f'<div class="rv-faint">{prose(text)}</div>'


def _aside(text: str) -> str:
    """The dot shows only where styles are stripped, as in a notebook that is not trusted."""
    dot = '<span class="rv-dot">· </span>' * bool(text)
    return f'{dot}<span class="rv-aside">{escape(text)}</span>'


def head(state: str, title: str, aside: str = "") -> str:
    return f'<div class="rv-head">{glyph(state)}{escape(title)} {_aside(aside)}</div>'


def row(
    state: str,
    name: str,
    gist: str,
    aside: str,
    *,
    folded: str = "",
    is_open: bool = False,
    below: str = "",
) -> str:
    """One line, with `folded` behind a click and `below` always in sight. `gist` is HTML."""
    line = (
        f'{glyph(state)}<b class="rv-name">{escape(name)}</b> <span class="rv-gist">{gist}</span> '
        f"{_aside(aside)}"
    )
    line = (
        f'<details{" open" * is_open}><summary class="rv-line">{line}</summary>'
        f'<div class="rv-body">{folded}</div></details>'
        if folded
        else f'<div class="rv-line">{line}</div>'
    )
    below = below and f'<div class="rv-body">{below}</div>'
    return (
        f'<div class="rv-row" data-step="{escape(name)}" data-state="{state}">{line}{below}</div>'
    )


def bar(state: str, share: float) -> str:
    return f'<div class="rv-bar rv-{state}"><div style="width:{share:.0%}"></div></div>'


def drawer(title: str, body: str, *, name: str = "", is_open: bool = False) -> str:
    """A widget keeps it open or shut by its name, as its content changes."""
    return (
        f'<details class="rv-drawer" data-drawer="{escape(name or title)}"{" open" * is_open}>'
        f'<summary class="rv-line rv-faint">{escape(title)}</summary>{body}</details>'
    )


def button(label: str, verb: str, target: str = "", *, style: str = "", **data: str) -> str:
    """`title` explains it, and `confirm` is a question to ask first."""
    named = {"data-do": verb, "data-on": target, "class": style}
    named |= {key if key == "title" else f"data-{key}": text for key, text in data.items()}
    attributes = " ".join(f'{key}="{escape(text)}"' for key, text in named.items() if text)
    return f'<button type="button" {attributes}>{escape(label)}</button>'


def card(*parts: str) -> str:
    return page(f'<div class="rv-card">{"".join(parts)}</div>')
