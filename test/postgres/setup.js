import { givenOrNewServer } from "./server.js";

export default async function setup(project) {
  const server = await givenOrNewServer();
  project.provide("postgres", server.url);
  return server.remove;
}
