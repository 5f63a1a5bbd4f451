// Prints what the engine of Chrome's DevTools makes of a trace.
import { analyzeTrace } from "@paulirish/trace_engine/analyze-trace.mjs";

const { data } = (await analyzeTrace(process.argv[2])).parsedTrace;
const describe = ({ name, cat, pid, tid, dur }) => ({ name, cat, pid, tid, dur });
const threads = [...data.Renderer.processes.values()].flatMap((each) => [...each.threads.values()]);
const calls = [...data.Renderer.entryToNode.values()].filter(
  ({ entry }) => entry.name === "ProfileCall",
);

console.log(
  JSON.stringify({
    threads: threads.map(({ name }) => name),
    entries: threads.flatMap(({ entries }) => entries.map(describe)),
    flows: data.Flows.flows.map((flow) => flow.map(describe)),
    timings: data.UserTimings.performanceMeasures.map(describe),
    busy: calls.reduce((sum, { selfTime }) => sum + selfTime, 0),
  }),
);
