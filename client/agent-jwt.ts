import { issueJwt } from '../core/api/requests.js';
import type { Token } from '../core/api/resources.js';
import type { PhoneFabric } from './fabric.js';

/** An agent whose JWT outlasts its token is told that the token expired, and can still end its session. */
const GRACE_SECONDS = 60;
const MAX_SECONDS = issueJwt.shape.ttl_seconds.unwrap().maxValue ?? Number.POSITIVE_INFINITY;

/**
 * Returns a function that issues `subject` a JWT lasting as long as a token. It throws, before anything need be minted,
 * if the caller cannot issue one, or if that JWT would carry powers beyond the token.
 */
export async function agentJwtIssuer(fabric: PhoneFabric, subject: string) {
  if (!(await fabric.me()).permissions.includes('platform.admin'))
    throw new Error(`Only an admin can issue the JWT of ${subject}.`);
  const { permissions } = await fabric.getPrincipal(subject);
  if (permissions.length > 0)
    throw new Error(`${subject} holds permissions of its own, which its JWT would carry. Give the agent another name.`);
  return async ({ created_at, expires_at }: Token): Promise<string> => {
    const seconds = Math.ceil((Date.parse(expires_at) - Date.parse(created_at)) / 1000);
    return (await fabric.issueJwt(subject, { ttl_seconds: Math.min(seconds + GRACE_SECONDS, MAX_SECONDS) })).jwt;
  };
}
