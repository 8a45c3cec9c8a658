import { useRef, useState } from 'preact/hooks';
import type { Mint } from '../../core/api/requests.js';
import type { Permission } from '../../core/caveats.js';
import { useConsole } from '../lib/context.js';
import { FormReader } from '../lib/form-reader.js';
import { useLive } from '../lib/live.js';
import { useSubmit } from '../ui/dialog.js';
import { Check, Field, FormFooter, Select } from '../ui/form.js';
import { PERMISSION_WORDS } from './grant.js';
import { type FieldName, LABELS, requestOf } from './mint-request.js';
import { AppsField, PhonesField, packagesIn, useCatalog } from './pickers.js';

/** Every token has phone.use, and the others mean nothing in a token. */
const NOT_OFFERED: Permission[] = ['phone.use', 'authz.delegate', 'platform.admin'];

const RULES = {
  '': 'Never ask',
  all: 'Ask before every tap',
  except: 'Ask before every tap, except…',
  labels: 'Ask before controls that say…',
};

const RECORDINGS = {
  '': 'No: keep only the trail',
  text: 'Its screen, as text',
  screenshots: 'Its screen, as a picture',
};

const named = (name: FieldName) => ({ name, label: LABELS[name] });

interface MintFormProps {
  verb: string;
  /** An error that it throws is shown in the form. */
  submit(request: Mint): Promise<void>;
  onCancel(): void;
}

/** Everything that a token may allow, in plain words. */
export function MintForm({ verb, submit, onCancel }: MintFormProps) {
  const { api, me } = useConsole();
  const catalog = useCatalog();
  const secrets = useLive('secrets', 60_000, () => api.listSecrets()).data?.secrets ?? [];
  const [apps, setApps] = useState('');
  const [phones, setPhones] = useState('');
  const element = useRef<HTMLFormElement>(null);
  const sending = useSubmit((fields) => {
    const form = new FormReader(fields, LABELS);
    return form.labelErrors(async () => {
      const request = requestOf(form, catalog ?? (await api.catalog()));
      // The form may have been cancelled while the catalog was on its way.
      if (element.current) await submit(request);
    });
  });

  return (
    <form ref={element} class="stack" onSubmit={sending.onSubmit}>
      <Field {...named('subject')} hint="Its name, as it will appear in sessions and requests." required />
      <AppsField
        name="phone_allowed_apps"
        hint="It sees and touches these apps only. * is any app."
        value={apps}
        onChange={setApps}
        catalog={catalog}
      />
      {packagesIn(apps, catalog).map((app) => (
        <Rule
          key={app}
          app={app}
          name={app === '*' ? 'any app' : (catalog?.apps.find((it) => it.package === app)?.name ?? app)}
        />
      ))}
      {secrets.length > 0 && (
        <fieldset class="field">
          <legend>Secrets that it may type, without seeing them</legend>
          {secrets.map(({ name, apps }) => (
            <Check key={name} name="phone_secrets" value={name}>
              {name} <small>in {apps.join(', ')}</small>
            </Check>
          ))}
        </fieldset>
      )}
      <div class="pair">
        <Field {...named('budget')} hint="Spent by each start, action and look." defaultValue="200" numeric required />
        <Field {...named('expires_in_seconds')} hint="Such as 12h or 7d." defaultValue="24h" required />
        <Field {...named('phone_ttl_seconds')} hint="Such as 90s, 15m or 2h." placeholder="The fabric’s default" />
        <Select {...named('phone_record')} options={RECORDINGS} />
      </div>
      <Check name="no_screenshot">Refuse screenshots: the agent reads the screen as text only</Check>
      {me.permissions.includes('phone.persist') && <PermissionCheck name="phone.persist" />}
      <details>
        <summary>More limits and permissions</summary>
        <PhonesField
          name="phone_devices"
          hint="Ids, kinds or labels. Left empty, any phone."
          value={phones}
          onChange={setPhones}
          catalog={catalog}
        />
        <div class="pair">
          <Field
            {...named('phone_wait_seconds')}
            hint="A session’s time stands still this long, in all, while you are asked."
            placeholder="1h with a rule, else none"
          />
          <Field {...named('phone_max_actions')} placeholder="No limit" numeric />
          <Field {...named('phone_max_sessions')} placeholder="No limit" numeric />
          <Field {...named('max_uses')} placeholder="No limit" numeric />
        </div>
        {me.permissions.map((name) => name !== 'phone.persist' && <PermissionCheck key={name} name={name} />)}
      </details>
      <FormFooter verb={verb} {...sending} undoes onCancel={onCancel} />
    </form>
  );
}

function PermissionCheck({ name }: { name: Permission }) {
  return NOT_OFFERED.includes(name) ? null : (
    <Check name="permissions" value={name}>
      {PERMISSION_WORDS[name]}
    </Check>
  );
}

const WORDS: Record<string, { label: string; placeholder: string; hint: string }> = {
  labels: {
    label: 'Words that need approval in',
    placeholder: 'Send, Pay, Confirm',
    hint: 'It also asks when it cannot tell what a step does. A button with other words is not held.',
  },
  except: {
    label: 'Labels that need no approval in',
    placeholder: 'Sign in, Statements',
    hint: 'Whole labels, with commas between. Typing and scrolling go ahead too.',
  },
};

function Rule({ app, name }: { app: string; name: string }) {
  const [kind, setKind] = useState('');
  const words = WORDS[kind];
  return (
    <div class="pair">
      <Select label={`${LABELS.phone_confirm} in ${name}`} name={`rule ${app}`} options={RULES} onChange={setKind} />
      {words && <Field key={kind} {...words} label={`${words.label} ${name}`} name={`words ${app}`} required />}
    </div>
  );
}
