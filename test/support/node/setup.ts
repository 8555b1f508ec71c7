import { installFromConda } from '../install-programs.js';
import { skipOrFail } from '../programs.js';
import { buildImages } from './images.js';
import { machineObstacle, missingProgram, NODEJS } from './requirements.js';

/** Provides the folder of the node's `images`, or else says why the tests are skipped. */
export default async function setup({ provide }) {
  const obstacle = machineObstacle();
  if (obstacle) return console.error(`Skipping the tests on a real node: ${obstacle}`);
  // The base image has it in that folder.
  await installFromConda(NODEJS, ['--relocate-prefix=/opt/node']);
  const missing = await missingProgram();
  if (missing) skipOrFail(missing);
  else provide('images', await buildImages());
}
