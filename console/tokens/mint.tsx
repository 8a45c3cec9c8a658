import { useState } from 'preact/hooks';
import * as request from '../../core/api/requests.js';
import type { MintedToken } from '../../core/api/resources.js';
import type { Permission } from '../../core/caveats.js';
import { parseDuration } from '../../core/duration.js';
import { FabricError } from '../../core/errors.js';
import { validate } from '../../core/validate.js';
import { useConsole } from '../lib/context.js';
import { refreshAll } from '../lib/live.js';
import { Dialog, useSubmit } from '../ui/dialog.js';
import { Problem } from '../ui/loaded.js';
import { Handover } from './handover.js';

/** Each field is named by its path in the request, so that an error can be told by the field's label. */
const LABELS = {
  subject: 'Agent',
  'caveats.phone_allowed_apps': 'Apps',
  budget: 'Budget',
  'caveats.phone_max_actions': 'Actions a session',
  'caveats.phone_ttl_seconds': 'A session lasts',
  expires_in_seconds: 'The token lasts',
  'caveats.phone_devices': 'Phones',
  'caveats.phone_max_sessions': 'Sessions at once',
  max_uses: 'Uses',
};
type FieldName = keyof typeof LABELS;

const EXTRA_PERMISSIONS: [Permission, string][] = [
  ['phone.persist', 'Keep a phone’s state between sessions'],
  ['phone.install', 'Install and remove apps'],
  ['phone.grant', 'Answer its apps’ permission dialogs'],
  ['phone.intent', 'Send raw intents'],
];

function requestOf(fields: FormData): request.Mint {
  const text = (name: FieldName) => String(fields.get(name)).trim();
  const list = (name: FieldName) => text(name).match(/[^\s,;]+/g) ?? undefined;
  const count = (name: FieldName) => {
    if (!/^\d*$/.test(text(name))) throw new Error(`${LABELS[name]}: give a whole number, in digits only`);
    return text(name) === '' ? undefined : Number(text(name));
  };
  const seconds = (name: FieldName) => {
    const parsed = parseDuration(text(name));
    if (text(name) && !parsed) throw new Error(`${LABELS[name]}: give a time with its unit, such as 30m, 12h or 7d`);
    return parsed;
  };
  return validate(request.mint, {
    subject: text('subject'),
    permissions: ['phone.use', ...fields.getAll('permissions')],
    budget: count('budget'),
    max_uses: count('max_uses'),
    expires_in_seconds: seconds('expires_in_seconds'),
    caveats: {
      phone_allowed_apps: list('caveats.phone_allowed_apps'),
      phone_max_actions: count('caveats.phone_max_actions'),
      phone_ttl_seconds: seconds('caveats.phone_ttl_seconds'),
      phone_devices: list('caveats.phone_devices'),
      phone_max_sessions: count('caveats.phone_max_sessions'),
      phone_no_screenshot: fields.has('no_screenshot') || undefined,
    },
  });
}

function inFormTerms(error: unknown): unknown {
  if (!(error instanceof FabricError && error.code === 'invalid_request')) return error;
  const labelled = (path: string, name: string) => (name in LABELS ? `${LABELS[name as FieldName]}:` : path);
  return new Error(error.message.replace(/([a-z_.]+)(?:\.\d+)?:/g, labelled));
}

export function MintDialog({ onClose }: { onClose(): void }) {
  const { api, me } = useConsole();
  const [minted, setMinted] = useState<MintedToken>();
  const { busy, problem, onSubmit } = useSubmit(async (fields) => {
    try {
      setMinted(await api.mint(requestOf(fields)));
      refreshAll();
    } catch (error) {
      throw inFormTerms(error);
    }
  });

  return (
    <Dialog title={minted ? 'Token minted' : 'Mint a token'} wide held={busy || !!minted} onClose={onClose}>
      {minted ? (
        <Handover minted={minted} onClose={onClose} />
      ) : (
        <form class="stack" onSubmit={onSubmit}>
          <Field name="subject" hint="Its name. The token works only with this agent’s JWT." required />
          <Field
            name="caveats.phone_allowed_apps"
            hint="Package names with commas between, such as com.example.notes, or * for any app."
            required
          />
          <div class="pair">
            <Field name="budget" hint="Spent by each start, action and look." defaultValue="200" numeric required />
            <Field name="caveats.phone_max_actions" placeholder="No limit" numeric />
            <Field name="caveats.phone_ttl_seconds" hint="Such as 90s, 15m or 2h." placeholder="The fabric’s default" />
            <Field name="expires_in_seconds" hint="Such as 12h or 7d." defaultValue="24h" required />
          </div>
          <label class="check">
            <input type="checkbox" name="no_screenshot" />
            Refuse screenshots: the agent reads the screen as text only
          </label>
          <details>
            <summary>More limits and permissions</summary>
            <Field name="caveats.phone_devices" hint="Ids, kinds or labels. Left empty, any phone." />
            <div class="pair">
              <Field name="caveats.phone_max_sessions" placeholder="No limit" numeric />
              <Field name="max_uses" placeholder="No limit" numeric />
            </div>
            {EXTRA_PERMISSIONS.filter(([name]) => me.permissions.includes(name)).map(([name, meaning]) => (
              <label key={name} class="check">
                <input type="checkbox" name="permissions" value={name} />
                {meaning}
              </label>
            ))}
          </details>
          <footer>
            <Problem text={problem} />
            <button type="button" onClick={onClose}>
              Cancel
            </button>
            <button type="submit" class="primary solid" aria-busy={busy}>
              Mint
            </button>
          </footer>
        </form>
      )}
    </Dialog>
  );
}

interface FieldProps {
  name: FieldName;
  hint?: string;
  placeholder?: string;
  defaultValue?: string;
  required?: true;
  numeric?: true;
}

function Field({ name, hint, numeric, ...input }: FieldProps) {
  return (
    <label class="field">
      {LABELS[name]}
      <input
        {...input}
        inputmode={numeric && 'numeric'}
        name={name}
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
      />
      {hint && <small>{hint}</small>}
    </label>
  );
}
