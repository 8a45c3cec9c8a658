import { afterAll, beforeAll, describe, test } from 'vitest';
import { type Cluster, startCluster } from '../chaos/cluster.js';
import { SUITES } from './scenarios.js';

const SCENARIO_TIMEOUT_MS = 180_000;

// The scenarios mostly wait for timeouts, so their clusters run side by side.
describe.concurrent.each(Object.entries(SUITES))('%s', (_name, suite) => {
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await startCluster(suite.cluster);
  });
  afterAll(() => cluster?.close());

  for (const [name, scenario] of Object.entries(suite.scenarios)) {
    test(name, { concurrent: false, timeout: SCENARIO_TIMEOUT_MS }, () => scenario(cluster));
  }
});
