import type { Catalog } from '../../core/api/resources.js';
import { useConsole } from '../lib/context.js';
import { type FormReader, listOf } from '../lib/form-reader.js';
import { useLive } from '../lib/live.js';
import { Check, Field } from '../ui/form.js';

/** Choosing apps and phones from those that the fabric has, by pressing them or by typing their names. */

const MOST_CHOICES = 100;
const UNKNOWN_APPS = 'unknown_apps';

/** Undefined until it has loaded. */
export function useCatalog(): Catalog | undefined {
  const { api } = useConsole();
  return useLive('catalog', 60_000, () => api.catalog()).data;
}

const same = (a: string | undefined, b: string) => a?.toLowerCase() === b.toLowerCase();

/** Takes an app's name, or its package in any case, for its package. Packages may also have spaces between them. */
export function packagesIn(text: string, catalog: Catalog | undefined): string[] {
  const apps = catalog?.apps ?? [];
  const packageOf = (item: string) => {
    const matches = apps.filter((app) => same(app.name, item) || same(app.package, item));
    return matches.length === 1 ? matches[0]?.package : undefined;
  };
  const packages = listOf(text).flatMap(
    (item) => packageOf(item) ?? item.split(/\s+/).map((it) => packageOf(it) ?? it),
  );
  return [...new Set(packages)];
}

const unknownApps = (packages: string[], { apps }: Catalog) =>
  packages.filter((name) => name !== '*' && !apps.some((app) => app.package === name));

export function appsIn<Name extends string>(form: FormReader<Name>, name: Name, catalog: Catalog): string[] {
  const packages = packagesIn(form.text(name), catalog);
  if (packages.length === 0) form.refuse(name, 'name at least one.');
  for (const app of unknownApps(packages, catalog)) {
    if (!app.includes('.')) form.refuse(name, `no app is called “${app}”. Pick one, or give its package name.`);
    if (!form.fields.has(UNKNOWN_APPS))
      form.refuse(name, `no phone is known to have ${app}. Check its spelling, or tick that it will be installed.`);
  }
  return packages;
}

export function phonesIn<Name extends string>(form: FormReader<Name>, name: Name, { phones }: Catalog): string[] {
  return listOf(form.text(name))
    .flatMap((item) => item.split(/\s+/))
    .map(
      (item) =>
        phones.find((it) => it === item) ??
        phones.find((it) => same(it, item)) ??
        form.refuse(name, `no phone that you can use has the id, kind or label “${item}”.`),
    );
}

interface PickerProps {
  name: string;
  hint: string;
  value: string;
  onChange(value: string): void;
  catalog: Catalog | undefined;
}

export function AppsField({ catalog, ...field }: PickerProps) {
  const chosen = packagesIn(field.value, catalog);
  const unknown = catalog ? unknownApps(chosen, catalog).filter((app) => app.includes('.')) : [];
  const choices = (catalog?.apps ?? []).map((app): Choice => [app.package, app.name ?? app.package]);
  return (
    <>
      <Field label="Apps" {...field} required />
      <Choices name="Known apps" choices={choices} chosen={chosen} onChange={field.onChange} />
      {unknown.length > 0 && <Check name={UNKNOWN_APPS}>It will be installed later: {unknown.join(', ')}</Check>}
    </>
  );
}

export function PhonesField({ catalog, ...field }: PickerProps) {
  const choices = (catalog?.phones ?? []).map((name): Choice => [name, name]);
  return (
    <>
      <Field label="Phones" {...field} />
      <Choices name="Known phones" choices={choices} chosen={listOf(field.value)} onChange={field.onChange} />
    </>
  );
}

type Choice = [value: string, label: string];

function Choices({
  name,
  choices,
  chosen,
  onChange,
}: {
  name: string;
  choices: Choice[];
  chosen: string[];
  onChange(text: string): void;
}) {
  const toggle = (value: string) =>
    onChange((chosen.includes(value) ? chosen.filter((it) => it !== value) : [...chosen, value]).join(', '));
  return (
    <fieldset class="chips" aria-label={name}>
      {choices.slice(0, MOST_CHOICES).map(([value, label]) => (
        <button
          key={value}
          type="button"
          aria-pressed={chosen.includes(value)}
          title={value}
          onClick={() => toggle(value)}
        >
          {label}
        </button>
      ))}
    </fieldset>
  );
}
