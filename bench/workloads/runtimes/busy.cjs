// Workers, a full stack, a fault that WebAssembly traps, signals and children.
const { execSync, spawnSync } = require("child_process");
const { once } = require("events");
const { Worker, isMainThread, parentPort } = require("worker_threads");
const zlib = require("zlib");

function churn() {
  let total = 0;
  for (let round = 0; round < 30; round++) {
    const items = Array.from({ length: 10000 }, (_, id) => ({ id, name: `item-${id}` }));
    total += zlib.inflateSync(zlib.deflateSync(JSON.stringify(items))).length;
  }
  return total;
}

function failure(work) {
  try {
    return work();
  } catch (error) {
    return error.name;
  }
}

// (module (memory 1) (func (export "f") (result i32) (i32.load (i32.const -1))))
const WILD_LOAD = "0061736d010000000105016000017f030201000503010001070501016600000a09010700417f2802000b";

async function main() {
  const workers = [1, 2, 3].map(() => once(new Worker(__filename), "message"));
  console.log("workers", await Promise.all(workers));
  const descend = () => descend() + 1;
  console.log("recursion", failure(descend));
  const { instance } = await WebAssembly.instantiate(Buffer.from(WILD_LOAD, "hex"));
  console.log("wild load", failure(instance.exports.f));
  const keepAlive = setInterval(churn, 1000);
  for (const name of ["SIGUSR2", "SIGWINCH"]) {
    const arrival = once(process, name);
    process.kill(process.pid, name);
    console.log("signal", (await arrival)[0]);
  }
  clearInterval(keepAlive);
  console.log("child", execSync("env", { env: { ONLY: "this" }, cwd: "/" }).toString());
  console.log("killed", spawnSync("sh", ["-c", "kill -TERM $$"]).signal);
}

if (isMainThread) main();
else parentPort.postMessage(churn());
