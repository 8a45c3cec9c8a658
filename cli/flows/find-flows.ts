import { stat } from 'node:fs/promises';
import { basename, dirname, extname, isAbsolute, join, normalize } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { glob } from 'tinyglobby';
import { type Flow, FlowParser, type Problem } from '../../core/flows/parse.js';
import { isRecord, MAX_FLOW_BYTES, readYaml } from '../../core/flows/yaml.js';
import { readUserFile } from '../read-file.js';

export interface FlowFile {
  file: string;
  name: string;
  flow: Flow;
}

export interface Tags {
  includeTags?: string[];
  excludeTags?: string[];
}

const IS_CONFIG = /^config\.ya?ml$/i;
const decode = (bytes: Buffer) => legacyHookDecode(bytes, 'utf-8');
const listIn = (value: unknown) => (value ? [value].flat().map(String) : []);
export const stemOf = (file: string) => basename(file, extname(file));

const newParser = () =>
  new FlowParser({
    resolve(from, written) {
      const path = written.replaceAll('\\', '/');
      return isAbsolute(path) ? normalize(path) : join(dirname(from), path);
    },
    read: (file) => readUserFile(file, MAX_FLOW_BYTES, decode),
  });

/** As in Maestro: the flows directly in the folder, unless its config.yaml gives patterns or tags. */
async function workspaceOf(folder: string) {
  const [name] = await glob('config.{yaml,yml}', { cwd: folder });
  const data = name && (await readUserFile(join(folder, name), MAX_FLOW_BYTES, (it) => readYaml(decode(it))));
  const config = data && isRecord(data.documents[0]?.data) ? data.documents[0].data : {};
  const found = await glob(config.flows ? listIn(config.flows) : '*', { cwd: folder, expandDirectories: false });
  const files = found.filter((it) => /\.ya?ml$/i.test(it) && !IS_CONFIG.test(basename(it)));
  if (files.length === 0) throw new Error(`${folder}: There are no flows directly in this folder.`);
  return {
    files: files.sort().map((it) => join(folder, it)),
    includeTags: listIn(config.includeTags),
    excludeTags: listIn(config.excludeTags),
  };
}

/** A flow that its tags leave out may use anything. */
export async function findFlows(paths: string[], tags: Tags = {}): Promise<{ flows: FlowFile[]; problems: Problem[] }> {
  const [survey, parser] = [newParser(), newParser()];
  const flows: FlowFile[] = [];
  for (const path of paths) {
    const isFolder = (await stat(path).catch(() => undefined))?.isDirectory();
    const workspace: Tags & { files: string[] } = isFolder ? await workspaceOf(path) : { files: [normalize(path)] };
    const included = [...(tags.includeTags ?? []), ...(workspace.includeTags ?? [])];
    const excluded = [...(tags.excludeTags ?? []), ...(workspace.excludeTags ?? [])];
    for (const file of workspace.files) {
      if (included.length + excluded.length > 0) {
        const { tags: own, commands } = await survey.parse(file);
        const has = (wanted: string[]) => own.some((tag) => wanted.includes(tag));
        // A file that could not be read has no tags, and must not be passed over in silence.
        const wasRead = own.length + commands.length > 0;
        if (wasRead && (has(excluded) || (included.length > 0 && !has(included)))) continue;
      }
      const flow = await parser.parse(file);
      flows.push({ file, name: flow.name ?? stemOf(file), flow });
    }
  }
  return { flows, problems: parser.problems };
}
