import { chmodSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { runCli } from '../support/cli.js';

test('the demo tells its story from real answers, exits 0 and leaves no files', { timeout: 180_000 }, async () => {
  const temporary = mkdtempSync(join(tmpdir(), 'demo-'));
  onTestFinished(() => rmSync(temporary, { recursive: true }));
  // Under root, PostgreSQL runs as another user.
  chmodSync(temporary, 0o755);
  const { code, stdout, stderr } = await runCli(['demo'], { env: { TMPDIR: temporary } });
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(
    /409 approval_pending[\s\S]*\$1210\.00[\s\S]*403 approval_denied[\s\S]*403 app_not_allowed[\s\S]*410 session_ended[\s\S]*launch +denied/,
  );
  expect(stdout).not.toContain('Kq7!');
  expect(readdirSync(temporary)).toEqual([]);
});
