// The types of the tables that the dataset*.c files write. Times are nanoseconds since the run began.

/** @typedef {Int32Array | Float64Array} Numbers */

/**
 * @template {string} N names of the columns of numbers
 * @template {string} [T=never] and of text
 * @typedef {{length: number} & Record<N, Numbers> & Record<T, string[]>} Table
 */

/**
 * @template T
 * @typedef {{index: number} &
 *   {[K in Exclude<keyof T, "length">]: T[K] extends string[] ? string : number}} Row
 */

/** @typedef {"function" | "source" | "line"} Place */
/** @typedef {Table<"breaks" | "spaces" | "style" | "role" | Place, "text">} Spans */

/**
 * @typedef {object} Tables
 * @property {Table<"duration" | "from" | "to" | "hasLive" | "liveSlice" | "liveTime" |
 *   "peakProcess" | "showsIdle" | "since" | "sampleBytes", "file" | "program" | "metric">} run
 * @property {Table<"extent" | "total" | "isEstimate" | "error",
 *   "name" | "help" | "unit" | "family" | "moment" | "whyNot">} metrics
 * @property {Table<"pid" | "start" | "end" | "peakRss" | "rssIsFinal" | "known" | "cpu" | "folded",
 *   "program" | "command" | "brief" | "ending">} processes
 * @property {Table<"process" | "selected">} images
 * @property {Table<"tid" | "image" | "last" | "known" | "isFiber" | "folded", "name">} threads
 * @property {Table<"process" | "time" | "bytes" | "isOverall">} readings
 * @property {Table<"start" | "end">} pauses
 * @property {Spans} header
 * @property {Spans} summary
 * @property {Spans} coverage
 * @property {Spans} memory
 * @property {Table<"thread" | "holder" | "since" | "until" | "inCycle" | "holderHasExited" | Place,
 *   "label">} stalls
 * @property {Table<"isInTotal", "sampleWeight">} chances by metric, in a comparison
 * @property {Table<"metric" | "ends", "perUnit">} variances
 * @property {Table<"metric" | "function" | "classes">} siteClasses
 * @property {Table<"limit">} sizeClasses
 * @property {Table<"start" | "end" | "peak" | "high" | "level" | "rowsEnd" | "imagesEnd">} slices
 * @property {Table<"image" | "peak" | "atPeak" | "atEnd">} sliceImages
 * @property {Table<"account" | "allocs" | "bytes" | "temporary" | "netAllocs" | "netBytes" |
 *   "afterImagePeak" | "afterTreePeak">} rows
 * @property {Table<"row" | "sizeClass" | "others">} sizes
 * @property {Table<"metric" | "account" | "microseconds" | "weight">} samples
 * @property {Table<"metric" | "account" | "start" | "span" | "weight" | "count" | "worst">} stretches
 * @property {Table<"metric" | "process" | "time">} instants
 * @property {Table<"instant" | "account" | "cost">} instantCosts
 * @property {Table<"process" | "time">} scans
 * @property {Table<"account" | "time" | "isDirect" | "blocks" | "bytes">} leaks
 * @property {Table<"repeats" | "process" | "known", "name">} tests
 * @property {Table<"test" | "image">} testImages
 * @property {Table<"cost">} testCosts for each test, one for each metric
 * @property {Table<"part" | "role" | "overlap" | "lock" | "caller" | Place, "label">} waits
 * @property {Table<"wait" | "account">} waitMembers
 * @property {Table<never, "name">} locks
 * @property {Table<Place, "origin">} lines
 * @property {Table<"up" | "line">} heapTree
 * @property {Table<"up" | "line">} sampleTree
 * @property {Table<"thread" | "heapLeaf" | "sampleLeaf" | "waitClass" | "scope">} accounts
 * @property {Table<never, "name" | "short" | "module" | "comparable">} functions
 * @property {Table<"textEnd", "path" | "state">} sources
 * @property {Table<never, "text">} sourceLines
 * @property {Table<never, "text">} tags
 * @property {Table<"name" | "parent">} scopes
 * @property {Table<"kind" | "flags" | "thread" | "origin" | "name" | "track" | "scope" | "depth">} shapes
 * @property {Table<"shape" | "end" | "span" | "inner">} items
 * @property {Table<"shape" | "start" | "end" | "count" | "total" | "self" | "worst">} tallies
 *   the sums of items from before the kept history
 * @property {Table<"shape" | "start" | "end" | "count", "lowest" | "highest" | "last">} levels
 *   the same for counters; and, with a count of 0, their levels before the file's first time
 * @property {Table<"item" | "age", "text" | "value">} itemDetails
 */

export {};
