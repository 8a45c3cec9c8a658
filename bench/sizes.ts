export const FULL = {
  /** Calls that a process serves before it is timed, so that its hot code is compiled. */
  warmUpCalls: 1500,
  /** The same, for two new fabrics that are compared only with each other. */
  twinWarmUpCalls: 1000,
  /** Calls of each contender before its rounds, for the code that only it runs. */
  laneWarmUpCalls: 150,
  /** A round is `callsATurn` calls of each contender. */
  callsATurn: 10,
  /** Enough for a 99th percentile. */
  tailRounds: 100,
  medianRounds: 30,
  busySessions: 32,
  loadRounds: 4,
  loadTurnMs: 3000,
  sessions: 100_000,
  tokens: 100_000,
  repeats: 5,
  commandRuns: 3,
  /** Starts of `dev` after its first. With none, `demo` is left out too. */
  warmStarts: 3,
  crowdSessions: 1000,
  fleetSessions: 10_000,
  idleMs: 10_000,
  floodSessions: 128,
  floodMs: 12_000,
  treeTokens: 10_000,
  /** The part of its full counts of tokens and connections that the hostile tenant uses. */
  hostileShare: 1,
  longSessionSteps: 5000,
  /** With the start, fewer than a run of the workflow takes, so that one history holds them all. */
  sizingCallsASession: 120,
};

export type Sizes = typeof FULL;

export const SMOKE: Sizes = {
  warmUpCalls: 4,
  twinWarmUpCalls: 4,
  laneWarmUpCalls: 2,
  callsATurn: 2,
  tailRounds: 2,
  medianRounds: 1,
  busySessions: 2,
  loadRounds: 1,
  loadTurnMs: 50,
  sessions: 250,
  tokens: 1000,
  repeats: 1,
  commandRuns: 1,
  warmStarts: 0,
  crowdSessions: 4,
  fleetSessions: 10,
  idleMs: 100,
  floodSessions: 4,
  floodMs: 400,
  treeTokens: 100,
  hostileShare: 0.01,
  longSessionSteps: 10,
  sizingCallsASession: 2,
};
