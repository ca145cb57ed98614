// As much of OpenAPI as the API reference reads.

declare namespace OpenApi {
  interface Schema {
    $ref?: string;
    type?: string | string[];
    format?: string;
    description?: string;
    enum?: unknown[];
    default?: unknown;
    example?: unknown;
    examples?: unknown[];
    required?: string[];
    properties?: Record<string, Schema>;
    additionalProperties?: Schema | boolean;
    items?: Schema;
    allOf?: Schema[];
    oneOf?: Schema[];
  }

  type Content = Record<string, { schema?: Schema }>;

  interface Parameter {
    name: string;
    in: string;
    required?: boolean;
    description?: string;
    schema?: Schema;
  }

  interface Operation {
    /** These two are its place in the document. */
    method: string;
    path: string;
    operationId: string;
    tags?: string[];
    summary?: string;
    description?: string;
    parameters?: Parameter[];
    requestBody?: { content: Content };
    responses: Record<string, { description?: string; content?: Content }>;
    security?: Record<string, unknown>[];
  }

  interface Document {
    info: { title: string; version: string; description?: string };
    paths: Record<string, Record<string, Operation>>;
    components: { schemas: Record<string, Schema> };
  }
}
