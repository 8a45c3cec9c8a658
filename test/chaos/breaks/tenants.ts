import { type Break, patchIn } from './break.js';

const hostile = (check: Break['check'], file: string, find: string, replace: string): Break => ({
  check,
  patches: [patchIn(file)(find, replace)],
  hostile: true,
});

/** Pacing goes too, because on a busy machine it keeps the tenant from reaching these bounds within one attack. */
function unpaced(broken: Break): Break {
  return { ...broken, patches: [...broken.patches, patchIn('dist/api/pacing.js')('contended && debtMs > 0', 'false')] };
}

export const TENANT_BREAKS: Record<string, Break> = {
  reach: hostile('isolation', 'dist/store/access-scope.js', 'if (admin)', 'if (true)'),
  share: hostile('fair-share', 'dist/core/start-policy.js', 'waiting.filter(goesFirst)', '[]'),
  streams: unpaced(hostile('bounds', 'dist/api/events.js', 'this.streams.take(name, 1);', '')),
  pages: hostile('bounds', 'dist/store/paging.js', 'MAX_PAGE_BYTES = 1024 * 1024', 'MAX_PAGE_BYTES = 1e12'),
  'upload-apps': unpaced(hostile('bounds', 'dist/api/upload.js', 'caveats && !allowsApp(caveats, app)', 'false')),
  'upload-quota': unpaced(hostile('bounds', 'dist/core/upload-quota.js', '?? 5 * largest', '?? 5000 * largest')),
};
