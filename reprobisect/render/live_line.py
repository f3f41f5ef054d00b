"""The last line of a terminal, which says what is being done."""

from collections.abc import Callable

from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from reprobisect.render.terminal import console


class LiveLine:
    def __init__(self, current_text: Callable[[], str]) -> None:
        spinner = Spinner("dots")

        def line() -> Spinner:
            spinner.text = Text(current_text(), no_wrap=True, overflow="ellipsis")
            return spinner

        self._live = Live(
            console=console(stderr=True),
            get_renderable=line,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._live.start(refresh=True)

    def show_above(self, prefix: str, finding: str) -> None:
        self._live.console.print(Text.assemble((prefix, "dim"), finding), soft_wrap=True)

    def stop(self) -> None:
        self._live.stop()
