import { once } from 'node:events';
import { type DevFabric, type DevFabricOptions, withDevFabric } from './dev-fabric.js';

const EXIT_DELAY_MS = 200;
const STARTER = { subject: 'starter-agent', app: 'com.example.notes', budget: 50 };

const readyLine = (fabric: DevFabric) =>
  JSON.stringify({
    url: fabric.url,
    console_url: fabric.consoleUrl,
    admin_jwt: fabric.adminJwt,
    temporal_address: fabric.temporalAddress,
    temporal_ui_url: fabric.temporalUiUrl,
    database_url: fabric.databaseUrl,
    env: fabric.env,
  });

async function starterRequest({ url, adminJwt }: DevFabric): Promise<string> {
  const { PhoneFabric } = await import('../../client/index.js');
  const admin = new PhoneFabric({ url, jwt: adminJwt });
  const { subject, app, budget } = STARTER;
  const { token, jwt } = await admin.mint({
    subject,
    permissions: ['phone.use'],
    caveats: { phone_allowed_apps: [app] },
    budget,
  });
  return `Lease a phone with a starter token (Notes only, a budget of ${budget}, good for a day):

  curl ${url}/api/v1/phone/sessions \\
    -H 'Authorization: Bearer ${jwt}' \\
    -H 'X-Capability-Token: ${token}' \\
    -H 'Content-Type: application/json' \\
    -d '${JSON.stringify({ launch: app, observe: 'text' })}'`;
}

async function welcome(fabric: DevFabric): Promise<string> {
  // An operator may have suspended the admin or the starter agent, which is no reason not to run.
  const starter = await starterRequest(fabric).catch((error: Error) => `No starter token: ${error.message}`);
  return `Phone Fabric is ready. Mock phones: ${fabric.env.PHONE_MOCK_DEVICES}.

  API          ${fabric.url}
  Console      ${fabric.consoleUrl}
  Temporal UI  ${fabric.temporalUiUrl}
  Database     ${fabric.databaseUrl}
  Data folder  ${fabric.dataDir}
  Admin JWT    ${fabric.adminJwt}

${starter}

Other phone-fabric commands find this fabric by themselves. Ctrl-C stops it.`;
}

export function runDev({ json, ...options }: DevFabricOptions & { json?: boolean }): Promise<void> {
  return withDevFabric(options, async (fabric, signal) => {
    console.log(json ? readyLine(fabric) : await welcome(fabric));
    if (!signal.aborted) await once(signal, 'abort');
  }).finally(() => {
    // Temporal's runtime keeps the process alive when a worker has not started, or not stopped, in good order.
    setTimeout(() => process.exit(), EXIT_DELAY_MS).unref();
  });
}
