"""The widgets. Python holds their state, and their scripts only draw it."""

from importlib import resources

import anywidget
import traitlets

from rivers_jupyter.render import markup
from rivers_jupyter.render.graph import ICONS


def _read(*names: str) -> str:
    return "".join(resources.files(__package__).joinpath(name).read_text("utf-8") for name in names)


class _GraphWidget(anywidget.AnyWidget):
    icons = traitlets.Dict(ICONS).tag(sync=True)
    header = traitlets.Unicode().tag(sync=True)
    graph = traitlets.Unicode().tag(sync=True)
    states = traitlets.Dict().tag(sync=True)
    rows = traitlets.List(traitlets.Unicode()).tag(sync=True)

    def update(self, **traits: object) -> None:
        with self.hold_sync():
            for trait, value in traits.items():
                setattr(self, trait, value)

    def bundle(self, text: str) -> dict[str, object]:
        forms = self._repr_mimebundle_()
        assert forms is not None
        return {**forms[0], "text/plain": text}

    def close(self) -> None:
        # Its layout is a widget too, and would otherwise stay open for the life of the kernel.
        if self.comm is not None:
            self.layout.close()
        super().close()


class RunWidget(_GraphWidget):
    _esm = traitlets.Unicode(_read("shared.js", "run.js")).tag(sync=True)
    shell = traitlets.Unicode(
        markup.card('<div class="rv-live"></div><div class="rv-picture"></div><div></div>')
    ).tag(sync=True)


class BenchWidget(_GraphWidget):
    _esm = traitlets.Unicode(_read("shared.js", "canvas.js", "ranges.js", "bench.js")).tag(
        sync=True
    )
    shell = traitlets.Unicode(
        markup.card(f"<style>{_read('bench.css')}</style>{_read('bench.html')}")
    ).tag(sync=True)
    twin = traitlets.Unicode().tag(sync=True)
    """The mark on the static copy, which the widget hides for as long as it is alive."""
    names = traitlets.Dict().tag(sync=True)
    """The outputs inside each folded node, for searching."""
    grid = traitlets.List(traitlets.Unicode()).tag(sync=True)
    controls = traitlets.Unicode().tag(sync=True)
    selected = traitlets.Unicode().tag(sync=True)
    inspector = traitlets.Unicode().tag(sync=True)
    notice = traitlets.Unicode().tag(sync=True)
    is_busy = traitlets.Bool().tag(sync=True)
    revision = traitlets.Int().tag(sync=True)
    """When it changes, the page asks for a check, which the kernel makes once it is idle."""
