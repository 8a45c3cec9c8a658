import { serverOutages, workerOutages } from './outages.js';
import { processes } from './processes.js';
import { reconciling } from './reconciling.js';

export const SUITES = { processes, serverOutages, workerOutages, reconciling };

export const SCENARIO_NAMES = Object.values(SUITES).flatMap((suite) => Object.keys(suite.scenarios));
