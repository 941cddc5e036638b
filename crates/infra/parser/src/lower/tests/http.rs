//! Endpoints and requests in the map.

use testcraft_map::model::{ProjectMap, Reach};

use super::{map, same, shape, unknowns};

fn endpoints(map: &ProjectMap) -> Vec<String> {
    let line = |endpoint: &testcraft_map::model::Endpoint| {
        let (guard, unserved) = (
            endpoint.authentication.as_deref().unwrap_or_default(),
            if endpoint.is_served() { "" } else { "unserved" },
        );
        format!(
            "{} {} {} {} {guard} {unserved}",
            endpoint.method,
            endpoint.path,
            shape(&endpoint.body),
            shape(&endpoint.response)
        )
    };
    map.endpoints.iter().map(line).collect()
}

fn calls(map: &ProjectMap) -> Vec<String> {
    let line = |call: &testcraft_map::model::ApiCall| {
        let reach = match &call.reach {
            Reach::Endpoints(found) => {
                found.iter().map(|at| map.endpoints[*at].path.as_str()).collect::<Vec<_>>().join(" ")
            }
            Reach::OtherMethods(_) => "OtherMethods".into(),
            other => format!("{other:?}"),
        };
        format!(
            "{} {} {} {} -> {reach} {}",
            call.at,
            call.method.as_deref().unwrap_or("?"),
            call.path,
            shape(&call.body),
            call.reads.join(",")
        )
    };
    map.calls.iter().map(line).collect()
}

#[test]
fn fastapi_with_prefixes_models_and_dependencies() {
    let map = map(r#"
        --- app/__init__.py
        --- app/settings.py
        class Settings(BaseSettings):
            API: str = "/api"
        settings = Settings()
        --- app/main.py
        from fastapi import FastAPI
        from app import users
        from app.settings import settings
        def create():
            app = FastAPI()
            for router in (users.router,):
                app.include_router(router=router, prefix=f"{settings.API}/v1")
            return app
        --- app/web.py
        from fastapi import APIRouter
        class Router(APIRouter): ...
        --- app/users.py
        from fastapi import APIRouter, Depends
        from pydantic import BaseModel, Field
        from .web import Router
        router = Router(prefix="/users")
        spare = APIRouter()
        Me = Annotated[str, Depends(get_current_user)]
        class Base(BaseModel):
            email: str
        class New(Base):
            age: int | None = None
            full: str = Field(..., alias="fullName")
        @router.post("/", response_model=Base, status_code=201)
        def add(body: New, session = Depends(get_session)): ...
        @router.get("/{user_id}")
        def one(user_id: int, me: Me):
            return {"id": user_id}
        @spare.api_route("/ping", methods=["PUT"])
        def ping(): ..."#);
    let expected = [
        "POST /api/v1/users/ {email:string,age?:integer,fullName:string} {email:string}",
        "GET /api/v1/users/{user_id} {id} get_current_user",
        "PUT /ping unserved",
    ];
    same(endpoints(&map), &expected);
    assert_eq!((map.endpoints[0].at.to_string(), map.endpoints[0].status), ("app/users.py:12".into(), Some(201)));
}

#[test]
fn flask_and_django() {
    let map = map(r#"
        --- one/app.py
        import flask
        app = flask.Flask(__name__)
        notes = flask.Blueprint("notes", __name__, url_prefix="/old")
        @notes.route("/<int:id>", methods=["GET", "DELETE"])
        @login_required
        def note(id): ...
        app.register_blueprint(notes, url_prefix="/notes")
        --- two/settings.py
        ROOT_URLCONF = "two.urls"
        --- two/__init__.py
        --- two/urls.py
        from django.urls import include, path
        urlpatterns = [path("admin/", admin.site.urls), path("blog/", include("two.blog"))]
        --- two/blog.py
        from django.urls import path, re_path
        from django.views import View
        class Post(View):
            def get(self, request): ...
        urlpatterns = [path("<slug:slug>/", Post.as_view()),
                       re_path(r"^year/(?P<year>[0-9]{4})/$", login_required(archive))]"#);
    let expected = [
        "DELETE /notes/{id} login_required",
        "GET /notes/{id} login_required",
        "GET /blog/{slug}/",
        "ANY /blog/year/{year}/ login_required",
    ];
    same(endpoints(&map), &expected);
    same(unknowns(&map), &["two/urls.py:2 what is included here cannot be followed"]);
}

#[test]
fn express_through_commonjs() {
    let map = map("
        --- app.js
        const express = require('express');
        const app = express();
        app.use(express.json());
        app.use('/api/items', require('./items'));
        require('./more')(app);
        app.get('view engine');
        --- items.js
        const router = require('express').Router();
        router.get('/', (req, res) => res.json({ items: [] }));
        router.use(requireAuth);
        router.route('/:id(\\\\d+)').put((req, res) => {
          const { name } = req.body;
          if (!name) return res.status(400).json({ error: 'no' });
          res.json({ name });
        }).delete(remove);
        module.exports = router;
        --- more.js
        module.exports = function (server) { server.all('/files/*', passport.authenticate('jwt'), send); };");
    let expected = [
        "GET /api/items {items:array}",
        "PUT /api/items/{id} {name?,..} {name} requireAuth",
        "DELETE /api/items/{id} requireAuth",
        "ANY /files/{*} passport.authenticate",
    ];
    same(endpoints(&map), &expected);
}

#[test]
fn fastify_plugins_and_their_schemas() {
    let map = map("
        --- server.ts
        import Fastify from 'fastify';
        import cors from '@fastify/cors';
        import { auth } from './auth';
        export async function build() {
          const app = Fastify().withTypeProvider();
          await app.register(cors);
          await app.register(async (inner) => { inner.register(auth, { prefix: '/auth' }); }, { prefix: '/api' });
          app.register(import('./zod'));
          return app;
        }
        --- auth.ts
        import { Type } from '@sinclair/typebox';
        const schema = {
          body: Type.Object({ email: Type.String(), name: Type.Optional(Type.String()) }),
          response: { 201: Type.Object({ token: Type.String() }), 400: Type.Object({ error: Type.String() }) },
        };
        export async function auth(scope) {
          scope.post<{ Body: Input }>('/register', { schema }, register);
          scope.route({ method: 'PATCH', url: '/me', preHandler: [scope.authenticate], handler: me,
            schema: { body: { type: 'object', required: ['age'], properties: { age: { type: 'integer' } } } } });
        }
        --- zod.ts
        import { z } from 'zod';
        const Note = z.object({ text: z.string().min(1), pinned: z.boolean().default(false) });
        export default async (app) => { app.post('/notes', async (request) => save(Note.parse(request.body))); };");
    let expected = [
        "POST /api/auth/register {email:string,name?:string} {token:string}",
        "PATCH /api/auth/me {age:integer} scope.authenticate",
        "POST /notes {text:string,pinned?:boolean}",
    ];
    same(endpoints(&map), &expected);
    same(unknowns(&map), &[]);
}

#[test]
fn nest_next_koa_and_hono() {
    let map = map("
        --- a/cats.ts
        import { Controller, Get, Post } from '@nestjs/common';
        class Cat { name: string; age?: number }
        @Controller('cats')
        export class Cats {
          @Get(':id') one() {}
          @UseGuards(JwtGuard) @Post() add(@Body() cat: Cat) {}
        }
        --- b/package.json
        { \"dependencies\": { \"next\": \"15\" } }
        --- b/app/(shop)/api/[id]/route.ts
        export async function GET() {}
        --- b/pages/api/old/index.js
        export default function handler() {}
        --- c/koa.js
        import Koa from 'koa';
        import Router from '@koa/router';
        const router = new Router({ prefix: '/k' });
        router.get('/:id', show);
        new Koa().use(router.routes());
        --- d/hono.ts
        import { Hono } from 'hono';
        const books = new Hono().get('/', list).post('/', add);
        new Hono().route('/books', books);");
    let expected = [
        "GET /cats/{id}",
        "POST /cats {name:string,age?:number} JwtGuard",
        "GET /api/{id}",
        "ANY /api/old",
        "GET /k/{id}",
        "GET /books",
        "POST /books",
    ];
    same(endpoints(&map), &expected);
}

#[test]
fn go_routers() {
    let map = map(r#"
        --- go.mod
        module m
        --- a/main.go
        package main
        import ("net/http"; "github.com/gin-gonic/gin"; "m/users")
        const base = "/v1"
        func main() {
            r := gin.Default()
            v1 := r.Group(base, AuthRequired())
            users.Register(v1.Group("/users"))
            http.HandleFunc("/health", health)
            http.Get("/not-a-route")
        }
        --- b/chi.go
        package b
        import ("net/http"; "github.com/go-chi/chi/v5"; "github.com/gorilla/mux")
        type server struct { mux *http.ServeMux }
        func (s *server) routes() {
            s.mux.HandleFunc("GET /items/{id}", s.item)
            r := chi.NewRouter()
            r.Route("/posts", func(r chi.Router) { r.Delete("/{id:[0-9]+}", remove) })
            r.Mount("/admin", admin())
            mux.NewRouter().PathPrefix("/g").Subrouter().HandleFunc("/x", x).Methods(http.MethodPut)
        }
        func admin() http.Handler {
            r := chi.NewRouter()
            r.Get("/stats", stats)
            return r
        }
        --- users/routes.go
        package users
        import "github.com/gin-gonic/gin"
        func Register(group *gin.RouterGroup) { group.POST("/:id", Save) }"#);
    let expected = [
        "ANY /health",
        "GET /items/{id}",
        "DELETE /posts/{id}",
        "PUT /g/x",
        "GET /admin/stats",
        "POST /v1/users/{id} AuthRequired",
    ];
    same(endpoints(&map), &expected);
}

const SERVER: &str = "
        --- server.py
        from fastapi import FastAPI
        app = FastAPI()
        app.get('/api/users/me')(me)
        @app.get('/api/users/{id}')
        def one(id): ...
        @app.post('/api/users')
        def add(): ...
        app.mount('/legacy', somebody_elses)";

#[test]
fn calls_reach_their_endpoints() {
    let map = map(&format!("{SERVER}{}", "
        --- web/a.ts
        import axios from 'axios';
        const api = axios.create({ baseURL: process.env.URL ?? '/api' });
        const { data } = await api.get(`/users/${id}?full=1`); data.name;
        fetch('/api/users', { method: 'post', body: JSON.stringify({ name }) }).then((r) => r.json()).then(({ id }) => id);
        fetch('/api/users');
        fetch('/api/teams');
        fetch('/legacy/teams');
        fetch('https://example.com/api/users');
        fetch(`${somewhere}/users/me`);
        fetch(somewhere);
        new Map().get('/api/users');
        --- web/b.py
        import requests
        requests.post('http://localhost:8000/api/users', json={'name': 'a', **more}).json()['id']
        def test(client):
            client.get('/api/users/me')"));
    let expected = [
        "web/a.ts:3 GET /api/users/{?} {} -> /api/users/{id} name",
        "web/a.ts:4 POST /api/users {name} -> /api/users id",
        "web/a.ts:5 GET /api/users {} -> OtherMethods",
        "web/a.ts:6 GET /api/teams {} -> Nothing",
        "web/a.ts:7 GET /legacy/teams {} -> Unknown",
        "web/a.ts:8 GET /api/users {} -> External",
        "web/a.ts:9 GET {?}/users/me {} -> /api/users/me",
        "web/a.ts:10 GET {?} {} -> Unknown",
        "web/b.py:2 POST /api/users {name:string,..} -> /api/users id",
        "web/b.py:4 GET /api/users/me {} -> /api/users/me",
    ];
    same(calls(&map), &expected);
}

#[test]
fn calls_are_followed_out_through_wrappers() {
    let map = map(&format!(
        "{SERVER}{}",
        "
        --- web/client.ts
        async function request(path: string, options?: RequestInit) {
          return (await fetch('/api' + path, { ...options })).json();
        }
        export const client = {
          get: (path: string) => request(path),
          post: (path: string, body: unknown) => request(path, { method: 'POST', body: JSON.stringify(body) }),
        };
        --- web/users.ts
        import { client } from './client';
        export const one = (id: string) => client.get(`/users/${id}`);
        export const add = (name: string) => client.post('/users', { name });"
    ));
    same(
        calls(&map),
        &[
            "web/users.ts:2 GET /api/users/{?} {} -> /api/users/{id}",
            "web/users.ts:3 POST /api/users {name} -> /api/users",
        ],
    );
}
