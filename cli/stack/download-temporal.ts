import { TestWorkflowEnvironment } from '@temporalio/testing';

// The SDK downloads the CLI only on the way to starting it. That runs in this process of its own, which can be
// interrupted, and which leaves the launcher's Temporal runtime unset.
const [downloadDir, version] = process.argv.slice(2);
const server = await TestWorkflowEnvironment.createLocal({
  server: { executable: { type: 'cached-download', downloadDir, version } },
});
await server.teardown();
