/** The parts of the library's parser that apk-manifest.ts uses. It ships no types, and its version is pinned. */
declare module '@devicefarmer/adbkit-apkreader/lib/apkreader/parser/binaryxml.js' {
  namespace BinaryXmlParser {
    interface ChunkHeader {
      startOffset: number;
      headerSize: number;
      chunkSize: number;
    }
    interface Attribute {
      namespaceURI: string | null;
      name: string | undefined;
      value: string | null;
      typedValue: { value: unknown };
    }
    interface Element {
      nodeName: string | undefined;
      attributes: Attribute[];
    }
  }

  class BinaryXmlParser {
    constructor(buffer: Buffer);
    buffer: Buffer;
    cursor: number;
    parse(): BinaryXmlParser.Element | null;
    readChunkHeader(): BinaryXmlParser.ChunkHeader;
    readStringPool(header: BinaryXmlParser.ChunkHeader): void;
    readString(encoding: string): string;
    readXmlElementStart(header: BinaryXmlParser.ChunkHeader): void;
    readXmlAttribute(): BinaryXmlParser.Attribute;
  }

  export = BinaryXmlParser;
}
