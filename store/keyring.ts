import {
  createCipheriv,
  createDecipheriv,
  createHmac,
  createSecretKey,
  hkdfSync,
  type KeyObject,
  randomBytes,
} from 'node:crypto';
import type { Settings } from '../core/settings.js';

const ID_BYTES = 4;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

interface Key {
  id: Buffer;
  mac: KeyObject;
  cipher: KeyObject;
  jwt: Uint8Array;
}

function deriveKey(secret: string): Key {
  const derive = (use: string) => Buffer.from(hkdfSync('sha256', secret, 'phone-fabric', use, 32));
  return {
    id: derive('id').subarray(0, ID_BYTES),
    mac: createSecretKey(derive('mac')),
    cipher: createSecretKey(derive('cipher')),
    jwt: derive('jwt'),
  };
}

function signWith(key: Key, purpose: string, parts: unknown): Buffer {
  const mac = createHmac('sha256', key.mac).update(JSON.stringify([purpose, parts]));
  return Buffer.concat([key.id, mac.digest()]);
}

type Secrets = Pick<Settings, 'PHONE_FABRIC_SECRET' | 'PHONE_FABRIC_PREVIOUS_SECRETS' | 'PHONE_FABRIC_RETIRED_SECRETS'>;

/** Keys derived from the fabric's secrets. Whatever it signs or encrypts starts with its key's id. */
export class Keyring {
  private readonly current: Key;
  private readonly all: Key[];
  /** By key id, the current one first. A retired secret still opens stored data, but vouches for no JWT. */
  readonly jwtKeys: ReadonlyMap<string, Uint8Array>;

  constructor(secrets: Secrets) {
    this.current = deriveKey(secrets.PHONE_FABRIC_SECRET);
    const trusted = [this.current, ...secrets.PHONE_FABRIC_PREVIOUS_SECRETS.map(deriveKey)];
    this.all = [...trusted, ...secrets.PHONE_FABRIC_RETIRED_SECRETS.map(deriveKey)];
    this.jwtKeys = new Map(trusted.map((key) => [key.id.toString('hex'), key.jwt]));
  }

  get currentId(): Buffer {
    return this.current.id;
  }

  has(keyId: Buffer): boolean {
    return this.keyOf(keyId) !== undefined;
  }

  sign(purpose: string, parts: unknown): Buffer {
    return signWith(this.current, purpose, parts);
  }

  /** Signs with the key that made `earlier`. Undefined when this keyring lacks that key. */
  signLike(earlier: Buffer, purpose: string, parts: unknown): Buffer | undefined {
    const key = this.keyOf(earlier);
    return key && signWith(key, purpose, parts);
  }

  /** `context` binds the result to its row, so that it cannot be moved to another. */
  encrypt(value: unknown, context: string): Buffer {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv('aes-256-gcm', this.current.cipher, nonce).setAAD(Buffer.from(context));
    const body = [cipher.update(JSON.stringify(value)), cipher.final()];
    return Buffer.concat([this.current.id, nonce, ...body, cipher.getAuthTag()]);
  }

  decrypt<Value>(sealed: Buffer, context: string): Value {
    const key = this.keyOf(sealed);
    if (!key) throw new Error('Stored data uses a secret that this process lacks. Check PHONE_FABRIC_SECRET.');
    const bodyStart = ID_BYTES + NONCE_BYTES;
    const decipher = createDecipheriv('aes-256-gcm', key.cipher, sealed.subarray(ID_BYTES, bodyStart))
      .setAAD(Buffer.from(context))
      .setAuthTag(sealed.subarray(-TAG_BYTES));
    const body = Buffer.concat([decipher.update(sealed.subarray(bodyStart, -TAG_BYTES)), decipher.final()]);
    return JSON.parse(body.toString());
  }

  private keyOf(signed: Buffer): Key | undefined {
    return this.all.find((key) => key.id.equals(signed.subarray(0, ID_BYTES)));
  }
}
