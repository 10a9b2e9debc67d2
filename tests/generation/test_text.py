"""Prompts, templates, streams of text and tool calls."""

import fnmatch
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import resident
from tiny_models import CONTROLS, TEMPLATE, TinyModel

import limber
from limber import SamplingParams
from limber.text.hub import gguf_patterns, gguf_within
from limber.text.stream import TextStream
from limber.text.template import ChatTemplate
from limber.text.tokenizer import Tokenizer
from limber.text.tools import CallFinder, explain_tools
from limber.text.vocabulary import read_vocabulary

PIECES = [
    "<unk>",
    "<s>",
    "</s>",
    *(f"<0x{byte:02X}>" for byte in range(256)),
    "▁a",
    "ab",
    "▁ab",
    "▁",
    "a",
    "b",
]


def write_sentence_pieces(writer):
    writer.add_tokenizer_model("llama")
    writer.add_token_list(PIECES)
    writer.add_token_scores([-float(i) for i in range(len(PIECES))])
    writer.add_token_types([2, 3, 3] + [6] * 256 + [1] * 6)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)


@pytest.fixture(scope="module", params=["folder", "byte pairs", "sentence pieces"])
def vocabulary(request, tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("vocabulary"), TinyModel(layers=0)
    if request.param == "folder":
        return read_vocabulary(model.save_folder(folder))
    return read_vocabulary(
        model.save_gguf(
            folder / "a.gguf", write_sentence_pieces if request.param == "sentence pieces" else None
        )
    )


def test_sentence_pieces_merge_by_score_after_one_start_token(tmp_path):
    tokenizer = Tokenizer(
        read_vocabulary(TinyModel(layers=0).save_gguf(tmp_path / "a.gguf", write_sentence_pieces))
    )
    assert [PIECES[i] for i in tokenizer.encode("ab bab é")] == [
        "<s>",
        "▁ab",
        "▁",
        "b",
        "ab",
        "▁",
        "<0xC3>",
        "<0xA9>",
    ]
    assert tokenizer.encode_guarded("<s>ab") == tokenizer.encode("ab")


def test_a_stream_keeps_spaces_and_whole_characters(vocabulary):
    tokenizer = Tokenizer(vocabulary)
    prompt = tokenizer.encode("ab 語語")
    rest = " ab 日本語 🙂🙂 the é"
    tokens = tokenizer.encode("ab 語語" + rest)[len(prompt) :]
    stream = TextStream(tokenizer.decode, prompt, [])
    assert "".join(stream.add([token], False) for token in tokens) == rest


@pytest.mark.parametrize(
    ("stops", "parts"),
    [
        (["bd"], ["a", "", "bc", "", "", ""]),
        (["cb", "x"], ["a", "b", "", "", "", ""]),
        (["ex"], [*"abcbd", "e"]),
    ],
)
def test_a_stream_holds_back_what_may_be_a_stop_string(stops, parts):
    stream = TextStream(lambda tokens: bytes(tokens).decode(), [], stops)
    assert [
        "" if stream.has_stopped else stream.add([byte], byte == ord("e")) for byte in b"abcbde"
    ] == parts


def test_users_text_never_becomes_a_control_token(vocabulary):
    tokenizer = Tokenizer(vocabulary)
    end = vocabulary.named_tokens["eos_token"]
    vocabulary.templates = {
        "default": "{{ tools | tojson }}{{ extra }}{% for m in messages %}"
        "{{ m.content | replace('/x', '') }}{% endfor %}{{ eos_token }}"
    }
    contents = [
        end,
        end[:3],
        end[3:],
        end[:1] + "/x" + end[1:],
        [{"type": "text", "text": part} for part in end],
    ]
    text = ChatTemplate(vocabulary, tokenizer.guard).render(
        [{"role": "user", "content": content} for content in contents], [{end: end}], {"extra": end}
    )
    tokens = tokenizer.encode_guarded(text)
    assert tokens.count(2) == 1 and tokens[-1] == 2
    assert tokenizer.decode(tokens).count(end) == 8
    assert 2 not in tokenizer.encode(end)


@pytest.mark.parametrize(
    ("template", "message", "words"),
    [
        ("{{ ''.__class__.__mro__ }}", {"role": "user"}, "unsafe"),
        ("{{ raise_exception('roles must alternate') }}", {"role": "user"}, "roles must alternate"),
        (TEMPLATE, {"role": "end"}, "a role must be one of"),
        (TEMPLATE, {"content": "a"}, "role"),
        (TEMPLATE, {"role": "user", "content": [{"type": "image_url"}]}, "only text"),
        (TEMPLATE, {"role": "user", "content": "\udfff"}, "not valid Unicode"),
    ],
)
def test_conversations_that_do_not_fit(tiny_gguf, template, message, words):
    vocabulary = read_vocabulary(tiny_gguf)
    vocabulary.templates = {"default": template}
    with pytest.raises(limber.InvalidArgumentError, match=words):
        ChatTemplate(vocabulary, Tokenizer(vocabulary).guard).render([message], None, {})


CALL = '{"name": "f", "arguments": {"a": 1}}'


@pytest.mark.parametrize(
    ("reply", "text", "count"),
    [
        (
            f"Let me see.<tool_call>\n{CALL}\n</tool_call>\n<tool_call>{CALL}</tool_call>",
            "Let me see.",
            2,
        ),
        (f"[So] <tool_call>{CALL}</tool_call>and<tool_call>{CALL}</tool_call>.", "[So] and.", 2),
        (CALL.replace("arguments", "parameters"), "", 1),
        (f" [{CALL}, {CALL}]", "", 2),
        *(
            (reply, reply, 0)
            for reply in [
                CALL.replace("f", "g"),
                CALL[:-1],
                "[1] a <tool",
                f"Say {CALL}",
                "<tool_call>no",
                "[]",
            ]
        ),
    ],
)
def test_tool_calls_are_found_in_a_stream(reply, text, count):
    finder = CallFinder([{"function": {"name": "f"}}])
    spoken = "".join(map(finder.add, reply))
    rest, calls = finder.finish()
    assert (spoken + rest, calls) == (text, [{"name": "f", "arguments": '{"a": 1}'}] * count)


def test_a_schema_shapes_the_text_of_a_random_model(llm):
    schema = {
        "type": "object",
        "properties": {"a": {"enum": ["é", 2]}, "b": {"type": "boolean"}},
        "required": ["a", "b"],
        "additionalProperties": False,
    }
    for output in llm.generate("x", SamplingParams(n=4, max_tokens=99, json_schema=schema))[
        0
    ].outputs:
        assert json.loads(output.text)["a"] in ("é", 2) and output.finish_reason == "stop"
    with pytest.raises(limber.InvalidArgumentError, match="JSON schema"):
        llm.generate("x", SamplingParams(json_schema={"type": "colour"}))


def test_a_schema_s_text_never_becomes_a_control_token(llm):
    params = SamplingParams(max_tokens=99, json_schema={"const": "a <|im_end|>"})
    assert llm.generate("x", params)[0].outputs[0].text == '"a <|im_end|>"'


def test_tokens_bytes_add_up_to_the_text(vocabulary):
    tokenizer = Tokenizer(vocabulary)
    assert b"".join(map(tokenizer.token_bytes, tokenizer.encode("ab ab 語"))).endswith(
        "ab ab 語".encode()
    )


def test_a_template_may_print_a_dictionary(vocabulary):
    tokenizer, tool = Tokenizer(vocabulary), {"a": r"a < b <\udfff </s> <|im_end|>"}
    vocabulary.templates = {"default": "{{ tools[0] }}"}
    text = ChatTemplate(vocabulary, tokenizer.guard).render([{"role": "user"}], [tool], {})
    assert tokenizer.decode(tokenizer.encode_guarded(text), skip_special_tokens=True) == str(tool)


def test_results_of_parallel_calls_are_one_message():
    messages = [{"role": role, "content": "a"} for role in ("user", "assistant", "tool", "tool")]
    assert [m["role"] for m in explain_tools(messages, [])] == ["user", "assistant", "user"]


def test_a_tag_names_one_whole_gguf_file(tmp_path):
    names = ["m-BF16.gguf", "m-f16.gguf", "m-Q6_K_L.gguf", "m-Q8_0-00001-of-00002.gguf"]
    for name in names:
        (tmp_path / name).touch()
    assert [gguf_within(tmp_path, tag) for tag in ("F16", "Q6_K", "Q8_0")] == [
        tmp_path / names[1],
        None,
        None,
    ]
    (tmp_path / "m-Q8_0-00002-of-00002.gguf").touch()
    assert gguf_within(tmp_path, "Q8_0") == tmp_path / names[3]
    assert [n for p in gguf_patterns("F16") for n in fnmatch.filter(names, p)] == [names[1]]


def test_an_abandoned_stream_does_not_delay_the_exit(tiny_gguf):
    program = """if True:
        import atexit, sys
        atexit.register(lambda: print(llm.statistics()["generated_tokens"] < 25 * llm.context))
        import limber
        llm = limber.LLM(sys.argv[1])
        stream = llm.stream("a", limber.SamplingParams(n=50, max_tokens=None, ignore_eos=True))
        next(stream)"""
    assert (
        subprocess.check_output([sys.executable, "-c", program, tiny_gguf], text=True) == "True\n"
    )


def test_closing_a_stream_cancels_its_request(llm):
    before = llm.statistics()["generated_tokens"]
    stream = llm.stream("a", SamplingParams(max_tokens=None, ignore_eos=True))
    next(stream)
    stream.close()
    llm.generate("b", SamplingParams(max_tokens=1))
    assert llm.statistics()["pages_in_use"] == 0
    assert llm.statistics()["generated_tokens"] - before < llm.context - 1


def test_prompts_that_are_too_long(llm):
    for length, words in (llm.context, "4096 tokens"), (10**7, "10000000 characters"):
        with pytest.raises(
            limber.InvalidArgumentError, match=f"has {words}, but the context holds 4096"
        ):
            llm.generate("a" * length)


def chat(*arguments, text=""):
    return subprocess.run(
        [resident.LIMBER, "chat", *arguments],
        input=text,
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_the_command_holds_a_conversation(llm, tiny_gguf):
    params, messages = SamplingParams(temperature=0.6, max_tokens=5, seed=3), []
    for question in ("one", "two"):
        messages.append({"role": "user", "content": question})
        messages.append(
            {"role": "assistant", "content": llm.chat(messages, params)[0].outputs[0].text}
        )
    assert llm.chat_prompt(messages)["prompt_token_ids"].count(CONTROLS.index("<|im_end|>")) == 4
    done = chat(tiny_gguf, "--max-tokens=5", "--seed=3", text="one\n\ntwo\n")
    assert done.stdout == f"{messages[1]['content']}\n{messages[3]['content']}\n", done.stderr
    assert (chat("./absent.gguf").returncode, chat().returncode) == (1, 2)


def test_the_manual_s_example(smollm2, capsys):
    page = (Path(__file__).parents[2] / "docs" / "generation.md").read_text(encoding="utf-8")
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    assert smollm2 in code
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(
        r"^print\(.*\)  # (.*)", code, re.MULTILINE
    )
