import { useState } from 'preact/hooks';
import { MAX_LIFETIME_SECONDS } from '../../core/api/requests.js';
import type { Principal } from '../../core/api/resources.js';
import type { Permission } from '../../core/caveats.js';
import { OUTSIDE_PREFIX } from '../../core/fields.js';
import { href, type Query } from '../lib/address.js';
import { useConsole } from '../lib/context.js';
import { FormReader } from '../lib/form-reader.js';
import { refreshAll } from '../lib/live.js';
import { PERMISSION_WORDS } from '../tokens/grant.js';
import { Copyable, ShownOnce } from '../ui/copyable.js';
import { Dialog, useSubmit } from '../ui/dialog.js';
import { Status } from '../ui/figures.js';
import { Filters } from '../ui/filters.js';
import { Check, Field, FormFooter } from '../ui/form.js';
import { Empty } from '../ui/loaded.js';
import { Heading } from '../ui/page.js';
import { Paged } from '../ui/paged.js';
import { Table } from '../ui/table.js';

const USUAL: Permission[] = ['phone.use', 'authz.delegate', 'phone.persist'];
const LABELS = { id: 'Name', ttl_seconds: 'The sign-in lasts' };

const signsInElsewhere = (id: string) => id.startsWith(OUTSIDE_PREFIX);

export function OwnersPage({ query }: { query: Query }) {
  const { api, me, show } = useConsole();
  return (
    <>
      <Heading title="Owners" about="The people who may lend phones to their agents.">
        <button type="button" class="primary solid" onClick={() => show(OwnerDialog)}>
          Register an owner
        </button>
      </Heading>
      <Filters query={query} search="Search by name" />
      <Paged
        key={query.q}
        of="principals"
        everyMs={5000}
        load={(page) => api.listPrincipals({ ...page, q: query.q })}
        empty={<Empty title="Nobody matches" />}
      >
        {(owners) => (
          <Table
            name="Owners"
            rows={owners}
            columns={{
              Name: ({ id, suspended }) => (
                <>
                  <a class="name clip" href={href('sessions', { status: 'all', owner: id })}>
                    {id}
                  </a>
                  {suspended && <Status of="suspended" />}
                </>
              ),
              Permissions: ({ permissions }) => <small>{permissions.join(', ') || 'None'}</small>,
            }}
            action={(owner) => (
              <span class="actions">
                {/* An admin who could edit themselves could lock everybody out. */}
                {owner.id !== me.id && (
                  <button
                    type="button"
                    aria-label={`Edit ${owner.id}`}
                    onClick={() => show((props) => <OwnerDialog {...props} owner={owner} />)}
                  >
                    Edit
                  </button>
                )}
                {!signsInElsewhere(owner.id) && (
                  <button
                    type="button"
                    aria-label={`Issue a sign-in for ${owner.id}`}
                    onClick={() => show((props) => <SignInDialog {...props} id={owner.id} />)}
                  >
                    Sign-in
                  </button>
                )}
              </span>
            )}
          />
        )}
      </Paged>
    </>
  );
}

/** Changes `owner`, or registers a new one and goes on to their sign-in. */
function OwnerDialog({ owner, onClose }: { owner?: Principal; onClose(): void }) {
  const { api, show, perform } = useConsole();
  const submit = useSubmit((fields) => {
    const form = new FormReader(fields, LABELS);
    const id = owner?.id ?? form.text('id');
    const change = {
      permissions: fields.getAll('permissions') as Permission[],
      suspended: owner && fields.has('suspended'),
    };
    return form.labelErrors(async () => {
      if (owner) {
        // Taking a permission away is a brake, so a failure must outlast this dialog.
        onClose();
        return perform(`Change ${id}`, () => api.putPrincipal(id, change).then(() => `Changed ${id}.`));
      }
      if ((await api.getPrincipal(id)).permissions.length > 0) form.refuse('id', `${id} is registered already.`);
      await api.putPrincipal(id, change);
      refreshAll();
      if (signsInElsewhere(id)) onClose();
      else show((props) => <SignInDialog {...props} id={id} />);
    });
  });
  return (
    <Dialog title={owner ? `Edit ${owner.id}` : 'Register an owner'} wide onClose={onClose}>
      <form class="stack" onSubmit={submit.onSubmit}>
        {!owner && (
          <Field
            label={LABELS.id}
            name="id"
            hint={`For someone who signs in with your identity provider, ${OUTSIDE_PREFIX} and then their subject there.`}
            required
          />
        )}
        <fieldset class="field">
          <legend>They, and the agents that they allow, may</legend>
          {(Object.entries(PERMISSION_WORDS) as [Permission, string][]).map(([name, words]) => (
            <Check key={name} name="permissions" value={name} checked={(owner?.permissions ?? USUAL).includes(name)}>
              {words}
            </Check>
          ))}
        </fieldset>
        {owner && (
          <Check name="suspended" checked={owner.suspended}>
            <strong>Suspended:</strong> refuse them, and all of their agents
          </Check>
        )}
        <FormFooter verb={owner ? 'Save' : 'Register'} {...submit} onCancel={onClose} />
      </form>
    </Dialog>
  );
}

function SignInDialog({ id, onClose }: { id: string; onClose(): void }) {
  const { api } = useConsole();
  const [jwt, setJwt] = useState<string>();
  const submit = useSubmit(async (fields) => {
    const ttl_seconds = new FormReader(fields, LABELS).seconds('ttl_seconds', MAX_LIFETIME_SECONDS);
    setJwt((await api.issueJwt(id, { ttl_seconds })).jwt);
  });
  return (
    <Dialog title={jwt ? 'Sign-in issued' : `Issue a sign-in for ${id}`} wide held={!!jwt} onClose={onClose}>
      {jwt ? (
        <ShownOnce
          warning={
            <>
              Whoever has this is <bdi>{id}</bdi> until it expires. Send it privately, and never to an agent.
            </>
          }
          onClose={onClose}
        >
          <Copyable
            name="Sign-in link"
            text={`${location.origin}/console#jwt=${jwt}`}
            advice="It can also be pasted on the sign-in page."
          />
          <Copyable name="JWT" text={jwt} advice="For the command line and the API." />
        </ShownOnce>
      ) : (
        <form class="stack" onSubmit={submit.onSubmit}>
          <Field
            label={LABELS.ttl_seconds}
            name="ttl_seconds"
            hint="Such as 12h or 30d. Only suspending the owner stops it sooner."
            defaultValue="7d"
            required
          />
          <FormFooter verb="Issue" {...submit} onCancel={onClose} />
        </form>
      )}
    </Dialog>
  );
}
