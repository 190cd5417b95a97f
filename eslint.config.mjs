import js from '@eslint/js';
import {defineConfig} from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

export default defineConfig(
  {ignores: ['build', 'dist', 'js/generated']},
  js.configs.recommended,
  {
    languageOptions: {globals: {...globals.node, ...globals.browser, ...globals.worker}},
    rules: {eqeqeq: ['error', 'smart'], 'no-var': 'error', 'prefer-const': 'error'},
  },
  {
    files: ['js/**/*.ts'],
    extends: [ts.configs.recommended],
    languageOptions: {parserOptions: {projectService: true}},
    rules: {
      '@typescript-eslint/await-thenable': 'error',
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/no-misused-promises': 'error',
      '@typescript-eslint/no-unused-vars': ['error', {argsIgnorePattern: '^_'}],
    },
  },
);
