import { expect, test } from "vitest";
import { maskCallText } from "../../src/util/call-text.ts";
import { maskText } from "../../src/util/mask-text.ts";

const LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC";
const made = (prefix, length) => prefix + "aB3dE".repeat(20).slice(0, length);

/** Each secret stands between « and ». */
const WITH_SECRETS = [
  "GET https://api.test/v1?key=«abc»&page=2 failed",
  "https://api.test/?a=1&access_token=«a.b-c» (401)",
  "https://s3.test/f?X-Amz-Credential=«AK%2Fs3»&X-Amz-Signature=«9f86d081884c»",
  "url=https://maps.test/?apiKey=«plain»",
  "postgres://ann:«p@ss-w0rd»@db.test:5432/app",
  "redis://:«hunter»@cache",
  "GET / HTTP/1.1\r\nAuthorization: Bearer «abc»\r\nHost: x",
  "curl -H 'Authorization: Basic «YW5uOng=»' -H \"X-Api-Key: «plain»\" https://x.test",
  "Cookie: sid=«abc»; theme=«dark»",
  "curl -s -u ann:«hunter» https://x.test",
  "curl https://x.test/?key=«abc»$(date)",
  "PGPASSWORD=«hunter» psql -h db",
  "export OPENAI_API_KEY='«abc»'",
  "login --password «hunter» --user ann",
  "login --password  «hunter»",
  "post to hooks.slack.com/services/T0000/B0000/«aB3dE5gH7jK9mN1p»",
  "post to discord.com/api/webhooks/1234/«aB3dE5gH7jK9mN1p»",
  "login --password\t'«hunter»'",
  "curl\t-u\tann:«hunter» example.com",
  "curl  --user  ann:«hunter» example.com",
  "deploy --token=«abc» --force",
  "Server=db;User Id=ann;Password=«hunter»;",
  '{"user":"ann","password":"«correct horse; \\"x\\"»"}',
  'curl -d "{\\"client_secret\\":\\"«abc»\\"}"',
  "{ user: 'ann', password: '«hunter»' }",
  "password: «hunter2»",
  "401 Incorrect API key provided: «wrongKeyValue». You can find yours at",
  `bad credentials «${made("sk-ant-api03-", 40)}»`,
  `https://«${made("ghp_", 36)}»@github.test/x.git`,
  `as «${made("xoxb-", 30)}» and «${made("AIza", 35)}»`,
  `jwt «${made("eyJ", 20)}.${made("eyJ", 20)}.${made("", 20)}» expired`,
  `POST https://hooks.slack.com/services/T0/B0/«${made("", 24)}»`,
  `https://api.telegram.org/bot123:«${made("", 35)}»/sendMessage`,
  `-----BEGIN PRIVATE KEY-----\n«${LINE}\n${LINE}»\n-----END PRIVATE KEY-----`,
];

const marked = (text) => [text.replace(/[«»]/g, ""), text.replace(/«[^»]*»/g, "•••")];

test.each(WITH_SECRETS)("masks %j, in an error and in a call, and a second time changes nothing", (text) => {
  const [real, masked] = marked(text);
  expect([maskText(real), maskCallText(real), maskText(masked)]).toEqual([masked, masked, masked]);
});

test("masks the value that fetch refuses as a header", () => {
  const thrown = (() => {
    try {
      return new Headers({ "x-api-key": "first\nsecond" });
    } catch (error) {
      return error;
    }
  })();
  expect(thrown.message).toContain("first");
  expect(maskText(thrown.message)).not.toMatch(/first|second/);
});

test.each([
  "Invalid token: expired",
  "Missing key: customer",
  "API key required. Set the API key OPENAI_API_KEY.",
  "max_tokens=4096, input_tokens: 123456",
  "https://example.test:8443/a@b?page=2&sort=name",
  "interface User { password: string; token: Token }",
  "const token = await getToken(); connect(password=password, token=self.token)",
  'sorted(items, key=len); <li key="name">; {"key": "users/42"}',
  'curl -H "Authorization: Bearer $TOKEN" "https://x.test/?key=$KEY"',
  "curl -H Authorization:$(cat token) https://x.test/?key=$(cat key) # or TOKEN=…",
  "docker login --password-stdin; gh auth login --with-token < file",
  "ssh-add --key ~/.ssh/id_ed25519; PWD=/home/ann",
  "git checkout task-1234567890abcdefghij1234",
  "sudo -u postgres:staff id",
])("leaves %j as it is", (text) => {
  expect(maskText(text)).toBe(text);
});

test.each([
  'echo "password="; rm -r ~; echo ""',
  "PASSWORD=$(rm -r ~) true",
  'TOKEN="x$(rm -r ~)" true',
  "TOKEN='x`reboot`' true",
  "curl https://a:x;reboot;@b",
  "rm -r --token /home/ann",
  "rm -r token=x/../../home",
  '{"password":"x$(reboot)"}',
])("hides nothing of %j from an approver, since a shell would act on it", (line) => {
  expect(maskCallText(line)).toBe(line);
});

test.each([
  "key=",
  "token",
  'key:"',
  "://a:",
  "?key",
  "cookie: a=b; ",
  "--token ",
  " -u ",
  "eyJ-",
  "bearer ",
  "api key ",
])("gets through a megabyte of %j", (piece) => {
  const text = `${piece.repeat(2 ** 20 / piece.length)}\nhttps://x.test/?key=last`;
  expect(maskText(text).endsWith("?key=•••")).toBe(true);
});
