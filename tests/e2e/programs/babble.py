"""Makes seeded random calls of every kind through ctypes, and prints what a report must say."""

import json
import random
import sys
from ctypes import CDLL, c_double, c_int64, c_uint64

SIZES = [*range(20), 250, 251, 252, 253, 254, 255, 256, 4090, 4096, 8192, 65535, 65536, 70000]

prof = CDLL(None)
rng = random.Random(int(sys.argv[1]))
expected = {kind: {} for kind in "zones markers counters frames flows spans tracks".split()}
fibers = []
stacks = {None: []}
fiber = None

for number in range(1500):
    size = rng.choice(SIZES if rng.random() < 0.3 else SIZES[:20])
    name = f"{number}:".ljust(size, rng.choice('x%\n"é'))
    raw, key = name.encode(), c_uint64(rng.getrandbits(64))
    stack = stacks[fiber]
    match rng.randrange(12):
        case 0 | 1:
            prof.prof_zone_begin(raw)
            stack.append(name)
            expected["zones"][name] = [None, None]
        case 2 | 3 if stack:
            if rng.random() < 0.5:
                value = rng.choice([0, -(2**63), 2**63 - 1, rng.randrange(1000)])
                prof.prof_zone_text(raw)
                prof.prof_zone_value(c_int64(value))
                expected["zones"][stack[-1]] = [name, value]
            prof.prof_zone_end()
            stack.pop()
        case 4:
            prof.prof_mark(raw) if rng.random() < 0.5 else prof.prof_markf(b"%s", raw)
            expected["markers"][name] = 1
        case 5:
            level = rng.choice([0, 2**53, -(2**63), rng.randrange(1000), rng.random() * 1e-300])
            prof.prof_counter(raw, c_double(level))
            expected["counters"][name] = float(level)
        case 6:
            expected["frames"][name] = rng.randrange(1, 4)
            for _ in range(expected["frames"][name] + 1):
                prof.prof_frame(raw)
        case 7:
            for call in prof.prof_flow_begin, prof.prof_flow_step, prof.prof_flow_end:
                call(raw, key)
            expected["flows"][name] = str(key.value)
        case 8:
            prof.prof_span_begin(raw, key)
            prof.prof_span_end(raw, key)
            expected["spans"][name] = str(key.value)
        case 9:
            length = rng.randrange(1000)
            prof.prof_track_align(raw + b"!", key, c_uint64(10**8))
            prof.prof_track_span(raw + b"!", raw, c_uint64(key.value - length), key)
            expected["tracks"][name] = [name + "!", length * 10]
        case 10:
            fiber = rng.choice([number, *(known for known in stacks if known is not None)])
            if fiber not in stacks:
                stacks[fiber] = []
                fibers.append(name)
            prof.prof_fiber_enter(raw, c_uint64(fiber))
        case 11:
            prof.prof_fiber_leave()
            fiber = None

json.dump(expected | {"fibers": sorted(fibers)}, sys.stdout)
