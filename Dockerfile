FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
# Temporal's native client verifies TLS servers against the system's certificates. Mock screenshots need a font.
RUN apt-get update \
  && apt-get install -y --no-install-recommends adb ca-certificates fontconfig fonts-dejavu-core \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o node -g node -m 700 /home/node/.android \
  && ln -s /app/dist/cli/main.js /usr/local/bin/phone-fabric
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/package.json /app/LICENSE ./
COPY --from=build /app/store/migrations store/migrations
COPY --from=build /app/dist dist
ENV NODE_ENV=production PORT=8080 PHONE_LISTEN_ADDRESS=0.0.0.0
USER node
EXPOSE 8080
ENTRYPOINT ["phone-fabric"]
CMD ["api"]
