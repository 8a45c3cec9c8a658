import * as z from 'zod';
import { count, packageName, shortName } from './fields.js';

export const PERMISSIONS = [
  'phone.use',
  'phone.persist',
  'phone.install',
  'phone.intent',
  'phone.grant',
  'authz.delegate',
  'platform.admin',
] as const;
export type Permission = (typeof PERMISSIONS)[number];
export const permissionsSchema = z.array(z.enum(PERMISSIONS)).max(50);

export const MAX_TTL_SECONDS = 7 * 86_400;

export const caveatsSchema = z.strictObject({
  phone_allowed_apps: z
    .array(z.union([z.literal('*'), packageName], { error: 'must be a package name, or "*" for any app' }))
    .max(500)
    .describe('["*"] is any app, [] is none'),
  phone_max_actions: count(0, 1_000_000_000).optional().describe('Per session'),
  phone_no_screenshot: z.boolean().optional(),
  phone_ttl_seconds: count(1, MAX_TTL_SECONDS).optional().describe('Per session'),
  phone_devices: z.array(shortName).max(500).optional().describe('Device ids, kinds or labels'),
  phone_max_sessions: count(1, 1_000_000)
    .optional()
    .describe('How many phones this token and its descendants may have together'),
});

export type RequestedCaveats = z.infer<typeof caveatsSchema>;
/** As stored: minting fixes the TTL. */
export type Caveats = RequestedCaveats & { phone_ttl_seconds: number };

export const allowsAnyApp = (caveats: Caveats) => caveats.phone_allowed_apps.includes('*');

export const allowsApp = (caveats: Caveats, app: string | null) =>
  app !== null && (allowsAnyApp(caveats) || caveats.phone_allowed_apps.includes(app));
