from pager.core.cache import Usage
from traces.read import read


def trajectory(*steps, agent="barista", **more):
    numbered = [{"step_id": number} | step for number, step in enumerate(steps, 1)]
    return {"schema_version": "ATIF-v1.7", "agent": {"name": agent}, "steps": numbered, **more}


def user(words):
    return {"source": "user", "message": words}


def agent(words, *tools, results=(), **more):
    calls = [{"tool_call_id": tool, "function_name": tool, "arguments": {}} for tool in tools]
    observation = {"results": [{"content": result} for result in results]}
    return {"source": "agent", "message": words, "tool_calls": calls, "observation": observation, **more}


def test_the_count_of_input_includes_the_cache(samples):
    [trace] = read(samples / "atif.json")
    assert (trace.calls[-1].usage, trace.warnings) == (Usage(3, 9060, 70, 0, 12), {})


def test_results_that_name_no_call_still_find_theirs(load, sent):
    steps = agent("A", "ls", "cat", results=["1", "2"]), agent("B", results=["3"]), agent("C")
    [trace] = load(trajectory({"source": "system", "message": "Be brief."}, user("a"), *steps))
    assert sent(trace)[-1] == "a A ls cat 1 2 B action 3"
    assert trace.calls[0].preamble.system == [{"type": "text", "text": "Be brief."}]


def test_copied_steps_are_history_and_a_summary_replaces_it(load, sent):
    summary = {"source": "system", "extra": {"context_management": {"boundary": "replace"}}}
    summary["observation"] = {"results": [{"content": "Gist."}]}
    [trace] = load(
        trajectory(user("a"), agent("A", is_copied_context=True), user("b"), agent("B"), summary, agent("C"))
    )
    assert (sent(trace), trace.calls[-1].compacted) == (["a A b", "Gist."], True)


def test_a_reply_that_a_converter_split_is_one_call(load, sent):
    metrics = {"prompt_tokens": 100}
    split = agent("A", metrics=metrics), agent("", "ls", results=["1"]), agent("", "cat", results=["2"])
    [trace] = load(trajectory(user("a"), *split, agent("B", metrics={"prompt_tokens": 120}), agent="claude-code"))
    assert sent(trace) == ["a", "a A ls cat 1 2"]


def test_subagents_are_traces_of_their_own(load, sent):
    inner = trajectory(user("b"), agent("B"), trajectory_id="inner")
    among = [step | {"extra": {"is_sidechain": True, "agent_id": "among"}} for step in (user("c"), agent("C"))]
    traces = load(trajectory(user("a"), *among, agent("A"), subagent_trajectories=[inner]))
    assert {trace.agent: sent(trace) for trace in traces} == {"": ["a"], "among": ["c"], "inner": ["b"]}


def test_a_sum_over_several_calls_is_not_taken_for_a_prompts_size(load):
    [trace] = load(trajectory(user("a"), agent("A", llm_call_count=3, metrics={"prompt_tokens": 900})))
    assert (trace.calls[0].usage, trace.warnings["steps that stand for several calls, read as one"]) == (None, 1)
