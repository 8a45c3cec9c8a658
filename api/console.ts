import express from 'express';
import { packagePath } from '../store/package-path.js';

const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // The browser itself then refuses any string that is assigned as markup or script.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ');

const HEADERS = {
  'Content-Security-Policy': CONTENT_SECURITY_POLICY,
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Resource-Policy': 'same-origin',
  'Permissions-Policy': 'camera=(), geolocation=(), microphone=()',
  'Referrer-Policy': 'no-referrer',
  'X-Content-Type-Options': 'nosniff',
  'X-Frame-Options': 'DENY',
  'Cache-Control': 'no-cache',
};

const PAGE = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Phone Fabric</title>
<link rel="icon" href="/console/icon.svg">
<link rel="stylesheet" href="/console/main.css">
<script type="module" src="/console/main.js"></script>
</head>
<body><noscript>The Phone Fabric console needs JavaScript.</noscript></body>
</html>
`;

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">
<rect width="32" height="32" rx="8" fill="#0f766e"/>
<rect x="10" y="6" width="12" height="20" rx="3" fill="none" stroke="#fff" stroke-width="2"/>
<circle cx="16" cy="21.5" r="1.5" fill="#fff"/>
</svg>
`;

/** The console's page and assets, to be mounted at /console. They hold no data: the page calls the API. */
export function consoleRouter(): express.Router {
  return express
    .Router()
    .use((_request, response, next) => {
      response.set(HEADERS);
      next();
    })
    .get('/', (_request, response) => response.type('html').send(PAGE))
    .get('/icon.svg', (_request, response) => response.type('svg').send(ICON))
    .use(express.static(packagePath('dist/console'), { index: false, redirect: false }));
}
