import { type FormReader, listOf } from '../lib/form-reader.js';
import { Field } from '../ui/form.js';

export interface Catalog {
  apps: { package: string; name?: string }[];
}

export const useCatalog = (): Catalog | undefined => undefined;

export const packagesIn = (text: string, _catalog: Catalog | undefined) => listOf(text);

export function appsIn<Name extends string>(form: FormReader<Name>, name: Name, catalog: Catalog | undefined) {
  return packagesIn(form.text(name), catalog);
}

interface PickerProps {
  name: string;
  hint: string;
  value: string;
  onChange(value: string): void;
  catalog: Catalog | undefined;
}

export function AppsField({ catalog: _, ...field }: PickerProps) {
  return <Field label="Apps" {...field} required />;
}
