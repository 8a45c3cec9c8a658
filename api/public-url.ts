import type { Request } from 'express';
import type { Settings } from '../core/settings.js';

export const isLoopback = ({ hostname }: URL) => ['localhost', '127.0.0.1', '[::1]'].includes(hostname);

/**
 * The origin at which clients reach this API. Without PHONE_PUBLIC_URL it is known only for a request to a loopback
 * name: any other Host header may be a stranger's name that has been pointed at this address.
 */
export function publicOrigin({ PHONE_PUBLIC_URL }: Settings, req: Request): string | undefined {
  if (PHONE_PUBLIC_URL) return new URL(PHONE_PUBLIC_URL).origin;
  const address = `http://${req.get('host')}`;
  return URL.canParse(address) && isLoopback(new URL(address)) ? new URL(address).origin : undefined;
}
