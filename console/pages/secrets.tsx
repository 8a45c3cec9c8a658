import { useState } from 'preact/hooks';
import type { Secret } from '../../core/api/resources.js';
import { useConsole } from '../lib/context.js';
import { FormReader } from '../lib/form-reader.js';
import { moment } from '../lib/format.js';
import { refreshAll, useLive } from '../lib/live.js';
import { AppsField, appsIn, useCatalog } from '../tokens/pickers.js';
import { Dialog, useSubmit } from '../ui/dialog.js';
import { Check, Field, FormFooter, Select } from '../ui/form.js';
import { Empty, Loaded } from '../ui/loaded.js';
import { Heading } from '../ui/page.js';
import { Table } from '../ui/table.js';

const KINDS: Record<Secret['kind'], string> = { value: 'Password', totp: 'One-time code (TOTP)' };
const LABELS = { name: 'Name', value: 'Password', totp: 'Key', apps: 'Apps' };

export function SecretsPage() {
  const { api, me, show, confirm } = useConsole();
  const live = useLive('secrets', 10_000, () => api.listSecrets());
  const remove = (name: string) =>
    confirm({
      title: `Remove ${name}?`,
      body: 'No agent can type it any more, and it cannot be brought back.',
      verb: 'Remove',
      async action() {
        await api.removeSecret(name);
        return `Removed ${name}.`;
      },
    });

  return (
    <>
      <Heading title="Secrets" about="Passwords and one-time codes that your agents type by name, and never see.">
        {me.permissions.includes('authz.delegate') && (
          <button type="button" class="primary solid" onClick={() => show(SecretDialog)}>
            Set a secret
          </button>
        )}
      </Heading>
      <Loaded live={live}>
        {({ secrets }) =>
          secrets.length === 0 ? (
            <Empty title="No secrets">Set one, then tick it when you mint a token.</Empty>
          ) : (
            <Table
              name="Secrets"
              rows={secrets.map((secret) => ({ ...secret, id: secret.name }))}
              columns={{
                Name: ({ name, kind }) => (
                  <>
                    <span class="name">{name}</span>
                    <small>{KINDS[kind]}</small>
                  </>
                ),
                'Typed only in': ({ apps, field }) => (
                  <>
                    {apps.join(', ')}
                    <small>{field === 'any' ? 'Any field' : 'Password fields'}</small>
                  </>
                ),
                Set: ({ updated_at }) => <span class="muted">{moment(updated_at)}</span>,
              }}
              action={({ name }) => (
                <button type="button" class="danger" aria-label={`Remove ${name}`} onClick={() => remove(name)}>
                  Remove
                </button>
              )}
            />
          )
        }
      </Loaded>
    </>
  );
}

function SecretDialog({ onClose }: { onClose(): void }) {
  const { api } = useConsole();
  const catalog = useCatalog();
  const [kind, setKind] = useState('value');
  const [apps, setApps] = useState('');
  const submit = useSubmit(async (fields) => {
    const form = new FormReader(fields, LABELS);
    const secret = {
      [kind]: String(fields.get(kind)),
      apps: appsIn(form, 'apps', catalog ?? (await api.catalog())),
      field: fields.has('any_field') ? ('any' as const) : undefined,
    };
    await form.labelErrors(() => api.putSecret(form.text('name'), secret));
    refreshAll();
    onClose();
  });
  return (
    <Dialog title="Set a secret" wide onClose={onClose}>
      <form class="stack" onSubmit={submit.onSubmit}>
        <div class="pair">
          <Field
            label={LABELS.name}
            name="name"
            hint="Such as bank-password. It replaces one of the same name."
            required
          />
          <Select label="Kind" name="kind" options={KINDS} onChange={setKind} />
        </div>
        {kind === 'value' ? (
          <Field
            key="value"
            label={LABELS.value}
            name="value"
            hint="It is stored encrypted, and never shown again."
            masked
            required
          />
        ) : (
          <Field
            key="totp"
            label={LABELS.totp}
            name="totp"
            hint="The key that the site shows beside its QR code, or the otpauth:// address."
            masked
            required
          />
        )}
        <AppsField
          name="apps"
          hint="It is typed in these apps only."
          value={apps}
          onChange={setApps}
          catalog={catalog}
        />
        {kind === 'value' && (
          <Check name="any_field">
            Allow any field, not only a password field. An agent could then get the app to show it.
          </Check>
        )}
        <FormFooter verb="Save" {...submit} onCancel={onClose} />
      </form>
    </Dialog>
  );
}
