import { MAX_BUDGET, MAX_LIFETIME_SECONDS, type Mint, mint } from '../../core/api/requests.js';
import type { Catalog } from '../../core/api/resources.js';
import type { ConfirmRule } from '../../core/approval.js';
import { MAX_TTL_SECONDS } from '../../core/caveats.js';
import { validate } from '../../core/validate.js';
import { type FormReader, listOf } from '../lib/form-reader.js';
import { appsIn, phonesIn } from './pickers.js';

/** Each field has its name in the request, so that the API's errors can be told by the field's label. */
export const LABELS = {
  subject: 'Agent',
  phone_allowed_apps: 'Apps',
  phone_confirm: 'Ask me first',
  phone_record: 'Record each step',
  budget: 'Budget',
  phone_max_actions: 'Actions a session',
  phone_ttl_seconds: 'A session lasts',
  expires_in_seconds: 'The token lasts',
  phone_wait_seconds: 'Waits for me',
  phone_devices: 'Phones',
  phone_max_sessions: 'Sessions at once',
  max_uses: 'Uses',
};
export type FieldName = keyof typeof LABELS;

const WAIT_WITH_A_RULE_SECONDS = 3600;

function ruleFor(form: FormReader<FieldName>, app: string): ConfirmRule[] {
  const kind = form.fields.get(`rule ${app}`);
  if (!kind) return [];
  if (kind === 'all') return [{ app }];
  const words = listOf(String(form.fields.get(`words ${app}`)));
  if (words.length === 0) form.refuse('phone_confirm', 'give at least one label, such as Send.');
  return [kind === 'labels' ? { app, labels: words } : { app, except: words }];
}

export function requestOf(form: FormReader<FieldName>, catalog: Catalog): Mint {
  const { fields } = form;
  const apps = appsIn(form, 'phone_allowed_apps', catalog);
  const rules = apps.flatMap((app) => ruleFor(form, app));
  const unlessEmpty = <Item>(items: Item[]) => (items.length > 0 ? items : undefined);
  return validate(mint, {
    subject: form.text('subject') || form.refuse('subject', 'give it a name.'),
    permissions: ['phone.use', ...fields.getAll('permissions')],
    budget: form.count('budget', 1, MAX_BUDGET) ?? form.refuse('budget', 'give a number.'),
    max_uses: form.count('max_uses', 1, MAX_BUDGET),
    expires_in_seconds: form.seconds('expires_in_seconds', MAX_LIFETIME_SECONDS),
    caveats: {
      phone_allowed_apps: apps,
      phone_confirm: unlessEmpty(rules),
      phone_wait_seconds:
        form.seconds('phone_wait_seconds', MAX_TTL_SECONDS) ??
        (rules.length > 0 ? WAIT_WITH_A_RULE_SECONDS : undefined),
      phone_secrets: unlessEmpty(fields.getAll('phone_secrets')),
      phone_record: form.text('phone_record') || undefined,
      phone_max_actions: form.count('phone_max_actions', 0, 1_000_000_000),
      phone_ttl_seconds: form.seconds('phone_ttl_seconds', MAX_TTL_SECONDS),
      phone_devices: unlessEmpty(phonesIn(form, 'phone_devices', catalog)),
      phone_max_sessions: form.count('phone_max_sessions', 1, 1_000_000),
      phone_no_screenshot: fields.has('no_screenshot') || undefined,
    },
  });
}
