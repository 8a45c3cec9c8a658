import * as z from 'zod';
import { mint } from './requests.js';

/** What the consent page exchanges with the API. */

export const consentQuery = z.strictObject({
  request: z.string().max(12_000).describe('The signed request that /oauth/authorize put in the address of the page'),
});

export const consent = consentQuery.extend({ grant: mint });

export const consentRequest = z.object({
  client_name: z.string().nullable().describe("The client's own word for itself, which nobody has checked"),
  client_host: z.string().nullable().describe("The host that publishes the client's metadata, if it has one"),
  redirect_uri: z.string().describe('Where the access goes'),
  on_this_computer: z.boolean().describe('It goes to a program on the computer of the browser, which could be any'),
  deny_url: z.string().describe('Sends the browser back to the client with a refusal'),
});

export const consentAnswer = z.object({
  token_id: z.string(),
  redirect_to: z.string().describe('Sends the browser back to the client with its code'),
});

export type ConsentRequest = z.infer<typeof consentRequest>;
