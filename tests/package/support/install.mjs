import {execute} from './project.mjs';

export const CORE = '@tensorflow/tfjs-core@4.22.0';

/** Runs a real `npm install`, free of the settings that `npm test` passes down. */
export function npmInstall(directory, specs) {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_config_(local_prefix|legacy)/.test(name)),
  );
  const args = ['install', '--prefer-offline', '--no-audit', '--no-fund', ...specs];
  return execute('npm', args, {cwd: directory, env, timeout: 1_800_000});
}
