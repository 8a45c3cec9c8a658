import { join } from 'node:path';
import { newSecret } from './dev-settings.js';
import { readJson, writePrivateJson } from './files.js';

const DAY_SECONDS = 86_400;
export const ADMIN_JWT_TTL_SECONDS = 90 * DAY_SECONDS;
const RENEW_WITHIN_SECONDS = 30 * DAY_SECONDS;

interface Stored {
  secret: string;
  admin?: { jwt: string; renewAtMs: number };
}

/** The secret and the admin's JWT of one data folder, which outlive a restart. */
export class DevCredentials {
  private readonly path: string;
  private readonly stored: Stored;

  constructor(dataDir: string) {
    this.path = join(dataDir, 'fabric-credentials.json');
    this.stored = readJson<Stored>(this.path) ?? { secret: newSecret() };
    writePrivateJson(this.path, this.stored);
  }

  /** A secret from the environment wins. The folder's own then stays retired, so that older data remains readable. */
  secretSettings({ PHONE_FABRIC_SECRET: given, PHONE_FABRIC_RETIRED_SECRETS: retired }: Record<string, string>) {
    const { secret } = this.stored;
    const settings: Record<string, string> = { PHONE_FABRIC_SECRET: given ?? secret };
    if (given && given !== secret) settings.PHONE_FABRIC_RETIRED_SECRETS = retired ? `${retired},${secret}` : secret;
    return settings;
  }

  /** Keeps the stored JWT while it is far from expiry and the API accepts it, and otherwise stores `fresh`. */
  async adminJwt(fresh: string, accepts: (jwt: string) => Promise<boolean>): Promise<string> {
    const { admin } = this.stored;
    if (admin && Date.now() < admin.renewAtMs && (await accepts(admin.jwt))) return admin.jwt;
    const renewAtMs = Date.now() + (ADMIN_JWT_TTL_SECONDS - RENEW_WITHIN_SECONDS) * 1000;
    writePrivateJson(this.path, { ...this.stored, admin: { jwt: fresh, renewAtMs } });
    return fresh;
  }
}
