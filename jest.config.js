const shared = {
  testEnvironment: 'node',
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022', parser: { syntax: 'typescript' } } }] },
  roots: ['<rootDir>/test'],
};

module.exports = {
  testTimeout: 90_000,
  projects: [
    { ...shared, displayName: 'unit', testMatch: ['**/*.test.ts', '!**/*.live.test.ts'] },
    { ...shared, displayName: 'live', testMatch: ['**/*.live.test.ts'] },
  ],
};
