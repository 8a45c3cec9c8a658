import { FabricError } from './errors.js';
import type { Settings } from './settings.js';

/** Whether there is room for an upload, and which older ones it displaces. */

const MB = 1024 * 1024;
const MAX_UPLOADS_PER_SENDER = 20;

/** An owner's upload, stored or still arriving. */
export interface HeldUpload {
  id: string;
  /** The root token that it came under, or null if the owner sent it. Each of these is a sender. */
  rootId: string | null;
  bytes: number;
  arriving: boolean;
  /** It is past its time, or the root token that it came under is dead. */
  abandoned: boolean;
}

export type UploadLimits = Pick<
  Settings,
  'PHONE_MAX_UPLOAD_MB' | 'PHONE_UPLOAD_QUOTA_MB' | 'PHONE_UPLOAD_QUOTA_MB_PER_OWNER'
>;

export function checkUploadSize({ PHONE_MAX_UPLOAD_MB: limit }: UploadLimits, bytes: number): void {
  if (bytes > limit * MB) throw new FabricError('too_large', `An APK may be ${limit} MB at most.`, { limit_mb: limit });
}

function quotasMb(limits: UploadLimits) {
  const largest = limits.PHONE_MAX_UPLOAD_MB;
  const owner = limits.PHONE_UPLOAD_QUOTA_MB_PER_OWNER ?? 5 * largest;
  // One agent's tree cannot take all of its owner's quota, unless a single APK needs it.
  return { tree: Math.max(owner / 2, largest), owner, all: limits.PHONE_UPLOAD_QUOTA_MB ?? 4 * owner };
}

function noRoom(whose: string, limitMb: number): FabricError {
  const message = `${whose} may take ${limitMb} MB, and there is no room for this one. An upload is kept for a day after its last use.`;
  return new FabricError('too_large', message, { limit_mb: limitMb });
}

const totalBytes = (uploads: { bytes: number }[]) => uploads.reduce((sum, { bytes }) => sum + bytes, 0);

/**
 * Returns the ids of the uploads that must go to make room, or throws if that would not be enough. A sender displaces
 * only abandoned uploads and its own. `held` are the owner's others, the least recently used first.
 */
export function displacedUploads(
  upload: Pick<HeldUpload, 'rootId' | 'bytes'>,
  held: HeldUpload[],
  otherOwnersBytes: number,
  limits: UploadLimits,
): string[] {
  const quota = quotasMb(limits);
  const sameSender = (other: HeldUpload) => other.rootId === upload.rootId;
  const sendersOwn = held.filter(sameSender);
  const displaced = new Set<string>();
  let senderCount = sendersOwn.length + 1;
  let senderBytes = totalBytes(sendersOwn) + upload.bytes;
  let ownerBytes = totalBytes(held) + upload.bytes;

  function senderRefusal(): FabricError | undefined {
    if (senderCount > MAX_UPLOADS_PER_SENDER)
      return new FabricError('rate_limited', `${MAX_UPLOADS_PER_SENDER} uploads are arriving already. Wait for them.`);
    const overQuota = upload.rootId !== null && senderBytes > quota.tree * MB;
    return overQuota ? noRoom('The uploads under one root token', quota.tree) : undefined;
  }

  function sharedRefusal(): FabricError | undefined {
    if (ownerBytes > quota.owner * MB) return noRoom("An owner's uploads", quota.owner);
    return ownerBytes + otherOwnersBytes > quota.all * MB ? noRoom("All owners' uploads", quota.all) : undefined;
  }

  function makeRoom(refusal: () => FabricError | undefined, candidates: HeldUpload[]): void {
    for (const other of candidates) {
      if (!refusal()) return;
      if (displaced.has(other.id)) continue;
      displaced.add(other.id);
      ownerBytes -= other.bytes;
      if (!sameSender(other)) continue;
      senderBytes -= other.bytes;
      senderCount--;
    }
    const refused = refusal();
    if (refused) throw refused;
  }

  const candidates = [...held.filter((it) => it.abandoned), ...sendersOwn.filter((it) => !it.arriving)];
  makeRoom(senderRefusal, candidates.filter(sameSender));
  makeRoom(sharedRefusal, candidates);
  return [...displaced];
}
