import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import which from 'which';
import { postgresAccount } from '../../cli/stack/find-postgres.js';
import { freePort, LOOPBACK } from '../../cli/stack/ports.js';

// Debian puts it in a folder that only root has on its PATH.
export const PGBOUNCER = which.sync('pgbouncer', { path: `${process.env.PATH}:/usr/sbin`, nothrow: true });

/** Starts PgBouncer in front of a database. With `tls`, it shows a certificate that it signed itself. */
export async function startPgBouncer(databaseUrl: string, mode: string, { tls = false } = {}) {
  const url = new URL(databaseUrl);
  const folder = mkdtempSync(join(tmpdir(), 'phone-fabric-pgbouncer-'));
  const [key, certificate] = ['key.pem', 'certificate.pem'].map((name) => join(folder, name));
  chmodSync(folder, 0o755);
  if (tls) {
    await execa`openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost
      -addext subjectAltName=DNS:localhost,IP:${LOOPBACK} -keyout ${key} -out ${certificate}`;
    chmodSync(key, 0o644);
  }
  const port = await freePort();
  const settings = {
    listen_addr: LOOPBACK,
    listen_port: port,
    unix_socket_dir: '',
    auth_type: 'scram-sha-256',
    auth_file: 'users.txt',
    pool_mode: mode,
    default_pool_size: 60,
    ...(tls && { client_tls_sslmode: 'require', client_tls_key_file: key, client_tls_cert_file: certificate }),
  };
  const lines = Object.entries(settings).map(([name, value]) => `${name} = ${value}`);
  const databases = `* = host=${url.hostname} port=${url.port}`;
  writeFileSync(join(folder, 'users.txt'), `"${url.username}" "${url.password}"\n`);
  writeFileSync(join(folder, 'pgbouncer.ini'), ['[databases]', databases, '[pgbouncer]', ...lines, ''].join('\n'));

  const bouncer = execa(PGBOUNCER as string, ['pgbouncer.ini'], { cwd: folder, reject: false, ...postgresAccount() });
  const up = new Promise((resolve) => bouncer.stderr.on('data', (text) => /process up/.test(text) && resolve(null)));
  const failed = await Promise.race([up, bouncer]);
  if (failed) throw failed;
  url.port = String(port);
  return {
    url: url.href,
    certificate,
    async close() {
      bouncer.kill('SIGKILL');
      await bouncer;
      rmSync(folder, { recursive: true });
    },
  };
}
