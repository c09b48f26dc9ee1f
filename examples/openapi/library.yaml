openapi: 3.1.1
info:
  title: library
  version: 1.0.0
servers:
  - url: http://127.0.0.1:8080
security:
  - key: []
paths:
  /books:
    get:
      operationId: list_books
      summary: List the books in the catalogue
      parameters:
        - { name: author, in: query, description: Only the books by this author, schema: { type: string } }
      responses:
        "200": { description: The books }
    post:
      operationId: add_book
      summary: Add a book to the catalogue
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Book" }
      responses:
        "201": { description: The new book }
  /books/{id}:
    parameters:
      - { name: id, in: path, required: true, schema: { type: integer } }
    get:
      operationId: get_book
      summary: Get one book
      responses:
        "200": { description: The book }
        "404": { description: There is no such book }
    delete:
      operationId: remove_book
      summary: Remove a book from the catalogue for good
      responses:
        "204": { description: It is gone }
        "404": { description: There is no such book }
components:
  securitySchemes:
    key: { type: apiKey, in: header, name: X-Api-Key }
  schemas:
    Book:
      type: object
      required: [id, title, author]
      properties:
        id: { type: integer, readOnly: true }
        title: { type: string }
        author: { type: string }
        copies: { type: integer, minimum: 0, description: How many are on the shelves }
