"""The shell at a real terminal: completion, history, colour and Ctrl-C."""

import os

import pexpect
import pytest
from debugger_support import LIMBER, PROMPT, prepare


@pytest.fixture
def spawn(tmp_path):
    children = []

    def start(*arguments, **variables):
        environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        environment |= {"TERM": "xterm", "XDG_STATE_HOME": str(tmp_path), **variables}
        child = pexpect.spawn(
            str(LIMBER),
            ["debug", *arguments],
            cwd=tmp_path,
            env=environment,
            encoding="utf-8",
            timeout=60,
        )
        children.append(child)
        await_prompt(child)
        return child

    prepare(tmp_path)
    yield start
    for child in children:
        child.close(force=True)


def await_prompt(child):
    """The prompt comes before the editor has taken the terminal over."""
    child.expect_exact(PROMPT)
    assert child.waitnoecho()
    return child.before


def enter(child, keys):
    child.send(keys + "\r")
    return await_prompt(child)


def leave(child):
    child.sendeof()
    child.expect(pexpect.EOF)
    child.close()
    assert child.exitstatus == 0


def test_tab_completes_commands_topics_places_and_values(spawn):
    child = spawn("layers.py", "--input", "x.npy")
    assert "Breakpoint 1: kernel multiply" in enter(child, "bre\tmult\t")
    enter(child, "run")
    assert "dimension 0 of parameter x" in enter(child, "inf\tsh\t")
    assert "flat = float32 tensor (8,)" in enter(child, "print fl\t")
    child.send("rev\t\t")
    child.expect_exact("reverse-continue  reverse-next  reverse-stepi")


def test_an_empty_line_repeats_and_history_outlasts_the_session(spawn):
    child = spawn("layers.py", "--input", "x.npy")
    enter(child, "start")
    assert "flat =" in enter(child, "next")
    assert "squares =" in enter(child, "")
    enter(child, "print 6 * 7")
    leave(child)
    assert "6 * 7 = 42" in enter(spawn("layers.py", "--input", "x.npy"), "\x1b[A")


def test_ctrl_c_stops_a_run_and_clears_a_line(spawn):
    child = spawn("endless.py")
    child.send("run\r")
    child.expect_exact("spinning")
    child.sendintr()
    assert "Interrupted." in await_prompt(child)
    assert "Breakpoint 1" in enter(child, "break spin")
    assert "spin at endless.py:5" in enter(child, "continue")
    child.send("nonsense")
    child.expect_exact("nonsense")
    child.sendintr()
    await_prompt(child)
    assert "turns >= 0 = true" in enter(child, "print turns >= 0")
    leave(child)


def test_colour_can_be_turned_off(spawn):
    assert "\x1b[32mmain at" in enter(spawn("endless.py"), "start")
    assert "\x1b[32m" not in enter(spawn("endless.py", NO_COLOR="1"), "start")
